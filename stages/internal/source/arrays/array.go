package arrays

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/source"
)

const (
	// smallArray is the size up to which even an uncompressed array is loaded whole, to save a system call for each sample.
	smallArray = 64 << 20
	// maxLoadedBytes is the size of the largest array that may be loaded whole.
	maxLoadedBytes = 8 << 30
)

// array is one tensor in a file.
type array struct {
	typ       tensor.Type
	name      string // as the spec gives it, with any #key
	path      string
	content   extent  // the part of the file that holds the header and the values
	checksum  *uint32 // the content's CRC-32, if a zip file gives it
	offset    int64   // content.start, plus the position of the first value in the unpacked content
	bigEndian bool
	fortran   bool

	mu     sync.Mutex
	loaded []byte
}

func (a *array) row() tensor.Type { return tensor.Type{DType: a.typ.DType, Shape: a.typ.Shape[1:]} }

// onDemand reports whether each sample is read from the file when it is needed.
func (a *array) onDemand() bool {
	return a.content.unpack == nil && !a.fortran && a.typ.Bytes() > smallArray
}

func (a *array) toLittleEndian(values []byte) {
	if a.bigEndian {
		npy.SwapBytes(values, a.typ.DType)
	}
}

// load returns the whole array. It is read once, and all readers share it.
func (a *array) load(ctx context.Context) (tensor.Tensor, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loaded == nil {
		data, err := a.readAll(ctx)
		if err != nil {
			return tensor.Tensor{}, fmt.Errorf("%s: %w", a.name, source.ExplainEOF(err))
		}
		a.toLittleEndian(data)
		if a.loaded = data; a.fortran {
			a.loaded = npy.FromFortran(data, a.typ)
		}
	}
	return tensor.Tensor{Type: a.typ, Data: a.loaded}, nil
}

func (a *array) readAll(ctx context.Context) ([]byte, error) {
	file, err := storage.Open(ctx, a.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if a.content.unpack == nil && a.checksum == nil {
		return readGrowing(ctx, io.NewSectionReader(file, a.offset, int64(a.typ.Bytes())), a.typ.Bytes())
	}
	content, err := a.content.open(file)
	if err != nil {
		return nil, err
	}
	sum := crc32.NewIEEE()
	r := io.TeeReader(storage.WithContext(ctx, content), sum)
	if _, err := io.CopyN(io.Discard, r, a.offset-a.content.start); err != nil {
		return nil, err
	}
	data, err := readGrowing(ctx, r, a.typ.Bytes())
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, r); err != nil { // gzip checks its sum at the end.
		return nil, err
	}
	if a.checksum != nil && sum.Sum32() != *a.checksum {
		return nil, errors.New("the file is damaged: its checksum does not match")
	}
	return data, nil
}

// readGrowing reads n bytes. A damaged header can claim any size, so it allocates at most 256 MiB at first,
// and more only as the data arrive.
func readGrowing(ctx context.Context, r io.Reader, n int) ([]byte, error) {
	var data []byte
	for len(data) < n {
		grown := tensor.Alloc(min(n, max(256<<20, 4*len(data))))
		if _, err := io.ReadFull(storage.WithContext(ctx, r), grown[copy(grown, data):]); err != nil {
			return nil, err
		}
		data = grown
	}
	return data, nil
}
