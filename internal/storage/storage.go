// Package storage finds, reads and writes files. It lists folders, expands globs, reads byte ranges, and replaces
// files atomically. Data sources reach files only through it, so a new kind of storage is added here and nowhere else.
// A path that is read may also be a URL, which package remote fetches.
//
// A call whose context has ended does nothing and returns the context's error. A system call on a local file is
// short, so one that has begun is not interrupted.
package storage

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"

	"github.com/pipe/pipe/internal/storage/remote"
)

// Stat describes a file or a folder. It follows symbolic links.
func Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if held := findHeld(path); held != nil {
		return held, nil
	}
	if !IsRemote(path) {
		return os.Stat(path)
	}
	object, err := client().Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	return object, nil
}

// File is an open file, from which any number of goroutines may read byte ranges.
// It is a value, so that opening a file for each sample allocates no more than os.Open does.
type File struct {
	local  *os.File
	remote *remote.File // set if local is not
	held   *heldFile    // set if neither is
	url    string
}

// Open opens a file for reading. The context of a remote one must last as long as it is read.
func Open(ctx context.Context, path string) (File, error) {
	if err := ctx.Err(); err != nil {
		return File{}, err
	}
	if IsRemote(path) {
		return openRemote(ctx, path)
	}
	if held := findHeld(path); held != nil {
		return File{held: held, url: path}, nil
	}
	local, err := os.Open(path)
	return File{local: local}, err
}

// IsOpen reports whether the file came from a successful Open. It is false for the zero File.
func (f File) IsOpen() bool { return f.local != nil || f.remote != nil || f.held != nil }

// Name is the path that the file was opened by.
func (f File) Name() string {
	if f.url != "" {
		return f.url
	}
	return f.local.Name()
}

// ReadAt reads a byte range, as io.ReaderAt describes.
func (f File) ReadAt(p []byte, offset int64) (int, error) {
	if f.remote != nil {
		return f.remote.ReadAt(p, offset)
	}
	if f.held != nil {
		return f.held.ReadAt(p, offset)
	}
	return f.local.ReadAt(p, offset)
}

// Contents returns a reader of the whole file, which also knows its size.
func (f File) Contents() (*io.SectionReader, error) {
	if f.remote != nil {
		return io.NewSectionReader(f.remote, 0, f.remote.Size()), nil
	}
	if f.held != nil {
		return io.NewSectionReader(f.held, 0, f.held.Size()), nil
	}
	info, err := f.local.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(f.local, 0, info.Size()), nil
}

// Explain gives the failure of a remote read, if there has been one, in place of the error of whatever was reading.
// A decoder may take a failed read for a damaged file or for its end, and the sample would then be passed over.
func (f File) Explain(err error) error {
	if f.remote == nil {
		return err
	}
	return cmp.Or(f.remote.Err(), err)
}

// Close releases the file. Closing the zero File does nothing.
func (f File) Close() error {
	if f.remote != nil {
		f.remote.Close()
	}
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
	return file.Explain(use(contents))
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
