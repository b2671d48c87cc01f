//go:build !linux

package native

import "errors"

var errNotLinux = errors.New("the CUDA back end needs Linux, or WSL on Windows")

func open(string) (uintptr, error) { return 0, errNotLinux }

func symbol(uintptr, string) (uintptr, error) { return 0, errNotLinux }

func fileAt(uintptr) (string, error) { return "", errNotLinux }
