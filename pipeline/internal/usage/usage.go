// Package usage marks the errors of calls that are wrong in themselves, as opposed to runs that fail. The command line
// exits with status 2 for them.
package usage

import (
	"errors"
	"fmt"
)

// Err matches every error that Errorf and Wrap give.
var Err = errors.New("wrong call")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == Err }

// Wrap marks an error, and keeps its message.
func Wrap(err error) error { return usageError{err} }

// Errorf is fmt.Errorf for an error that matches Err.
func Errorf(format string, args ...any) error { return Wrap(fmt.Errorf(format, args...)) }
