package storage

import (
	"errors"
	"slices"
	"syscall"
)

// machineErrors say nothing about the file that was being read.
var machineErrors = []syscall.Errno{
	syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EAGAIN, syscall.ENOSPC, syscall.EDQUOT, // a resource has run out
	syscall.EIO, syscall.ESTALE, syscall.ENODEV, syscall.ENOTCONN, syscall.ETIMEDOUT, // a disk or a mount has gone
	syscall.ECONNABORTED, syscall.ECONNRESET, syscall.EHOSTDOWN, syscall.EHOSTUNREACH, syscall.ENETDOWN, syscall.ENETUNREACH,
}

// IsMachineError reports whether an error comes from the state of the machine, such as too many open files, a lost mount
// or a server that fails, and not from a file's contents. The same file may well be read later, so it must not be passed
// over as damaged.
func IsMachineError(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(machineErrors, errno) || IsUnavailable(err)
}
