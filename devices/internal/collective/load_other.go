//go:build !linux && !darwin

package collective

import "errors"

func load(string) (*library, error) { return nil, errors.New("MPI is supported on Linux and macOS") }
