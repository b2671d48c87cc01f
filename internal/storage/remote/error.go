package remote

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"strings"
	"unicode"

	"github.com/pipe/pipe/internal/storage/location"
)

var errChanged = errors.New("it has been replaced or deleted since the run first saw it; do not change the data during a run")

// absent explains why a file counts as not existing.
type absent string

func (a absent) Error() string      { return string(a) }
func (absent) Is(target error) bool { return target == fs.ErrNotExist }

// Error is a failure to reach an object.
type Error struct {
	URL   string
	Cause error
}

func (e *Error) Error() string { return e.URL + ": " + e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Unavailable is the Cause of every Error but that of a missing file. It says nothing about the object's contents.
// It is only text, so that a connection's io.EOF can never pass for the end of a file.
type Unavailable string

func (u Unavailable) Error() string { return string(u) }

// failure makes an error fit to be shown: it names the object, and holds no secret.
func failure(address string, err error) error {
	if _, done := errors.AsType[*Error](err); err == nil || done || isCancellation(err) {
		return err
	}
	if cause, ok := errors.AsType[absent](err); ok {
		return &Error{location.Conceal(address), cause}
	}
	return &Error{location.Conceal(address), Unavailable(describe(err))}
}

// describe leaves out the URL that package http adds, and the control characters that a server may have sent.
func describe(err error) string {
	if request, ok := err.(*url.Error); ok { //nolint:errorlint // Any wrapper has words of its own to keep.
		err = request.Err
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, location.Mask(err.Error()))
}

// isCancellation recognises what retry returns once its context has ended. A network's timeout can also match
// context.DeadlineExceeded with errors.Is, but is a failure.
func isCancellation(err error) bool {
	return err == context.Canceled || err == context.DeadlineExceeded //nolint:errorlint // See above.
}
