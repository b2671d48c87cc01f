package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/storage"
)

// WithImageFile keeps a file open while use runs. Its errors do not name the file, because the caller does that.
func WithImageFile(ctx context.Context, path string, use func(raster.File) error) error {
	file, err := storage.Open(ctx, path)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	defer file.Close()
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	if err = file.Explain(use(contents)); storage.IsUnavailable(err) {
		return errors.Unwrap(err)
	}
	return err
}

// IsGzip reports whether a file that starts with these bytes is gzipped.
func IsGzip(start []byte) bool { return bytes.HasPrefix(start, []byte("\x1f\x8b")) }

// ExplainEOF replaces an end-of-file error with one that says that the file is cut off.
func ExplainEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut off")
	}
	return err
}
