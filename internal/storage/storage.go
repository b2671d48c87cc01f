// Package storage finds, reads and writes files. It lists folders, expands globs, reads byte ranges, and replaces
// files atomically. Data sources reach files only through it, so a new kind of storage is added here and nowhere else.
//
// A call whose context has ended does nothing and returns the context's error. A system call on a local file is
// short, so one that has begun is not interrupted.
package storage

import (
	"context"
	"io"
	"io/fs"
	"os"
)

// Stat describes a file or a folder. It follows symbolic links.
func Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return os.Stat(path)
}

// File is an open file, from which any number of goroutines may read byte ranges.
// It is a value, so that opening a file for each sample allocates no more than os.Open does.
type File struct{ local *os.File }

// Open opens a file for reading.
func Open(ctx context.Context, path string) (File, error) {
	if err := ctx.Err(); err != nil {
		return File{}, err
	}
	local, err := os.Open(path)
	return File{local}, err
}

// IsOpen reports whether the file came from a successful Open. It is false for the zero File.
func (f File) IsOpen() bool { return f.local != nil }

// Name is the path that the file was opened by.
func (f File) Name() string { return f.local.Name() }

// ReadAt reads a byte range, as io.ReaderAt describes.
func (f File) ReadAt(p []byte, offset int64) (int, error) { return f.local.ReadAt(p, offset) }

// Contents returns a reader of the whole file, which also knows its size.
func (f File) Contents() (*io.SectionReader, error) {
	info, err := f.local.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(f.local, 0, info.Size()), nil
}

// Close releases the file. Closing the zero File does nothing.
func (f File) Close() error {
	if f.local == nil {
		return nil
	}
	return f.local.Close()
}

// View opens a file, passes its contents to use, and closes it again.
func View(ctx context.Context, path string, use func(*io.SectionReader) error) error {
	file, err := Open(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	return use(contents)
}

// WithContext returns a reader that fails once ctx has ended. It reads at most 1 MiB at a time, so that even one
// very large read stops soon.
func WithContext(ctx context.Context, r io.Reader) io.Reader { return contextReader{ctx, r} }

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.Read(p[:min(len(p), 1<<20)])
}
