// Package usage marks the errors of calls that are wrong in themselves, as opposed to runs that fail. The command line
// exits with status 2 for them.
package usage

import (
	"errors"
	"fmt"
	"regexp"
)

// Err matches every error that Errorf and Wrap give.
var Err = errors.New("wrong call")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == Err }

// Wrap marks an error, and keeps its message.
func Wrap(err error) error { return usageError{err} }

// Errorf is fmt.Errorf for an error that matches Err.
func Errorf(format string, args ...any) error { return Wrap(fmt.Errorf(format, args...)) }

// A scheme has two letters or more, so that a drive on Windows is none.
var scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

// CheckLocal refuses a URL as a place to write to. Taken as a path, s3://bucket would make a folder called s3: here.
func CheckLocal(path string) error {
	if scheme.MatchString(path) {
		return Errorf("%s is a URL, but pipe writes only to local files; give a local path, and copy the result from there", path)
	}
	return nil
}
