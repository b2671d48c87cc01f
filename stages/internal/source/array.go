package source

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/tensor"
)

// smallArray is the size up to which even a plain file is loaded, which saves a system call for each sample.
const smallArray = 64 << 20

// array is one tensor in a file.
type array struct {
	tensor.Type
	name      string // as the spec gives it, with any #key
	path      string
	content   extent  // holds the header and the values
	checksum  *uint32 // the content's CRC-32, if a zip file gives it
	offset    int64   // of the values: content.start, plus their place in the unpacked content
	bigEndian bool
	fortran   bool

	mu     sync.Mutex
	loaded []byte
}

func (a *array) row() tensor.Type { return tensor.Type{DType: a.DType, Shape: a.Shape[1:]} }

// onDemand reports whether each sample is read from the file when it is needed.
func (a *array) onDemand() bool {
	return a.content.unpack == nil && !a.fortran && a.Bytes() > smallArray
}

// toNative puts values as the file holds them into the machine's byte order.
func (a *array) toNative(data []byte) {
	if size := a.DType.Size(); a.bigEndian && size > 1 {
		for value := range slices.Chunk(data, size) {
			slices.Reverse(value)
		}
	}
}

// load gives the whole array, which all readers share.
func (a *array) load(ctx context.Context) (tensor.Tensor, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loaded == nil {
		data, err := a.readAll(ctx)
		if err != nil {
			return tensor.Tensor{}, fmt.Errorf("%s: %w", a.name, explainEOF(err))
		}
		a.toNative(data)
		if a.loaded = data; a.fortran {
			a.loaded = fromFortran(data, a.Type)
		}
	}
	return tensor.Tensor{Type: a.Type, Data: a.loaded}, nil
}

func (a *array) readAll(ctx context.Context) ([]byte, error) {
	file, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if a.content.unpack == nil && a.checksum == nil {
		return readGrowing(ctx, io.NewSectionReader(file, a.offset, int64(a.Bytes())), a.Bytes())
	}
	content, err := a.content.open(file)
	if err != nil {
		return nil, err
	}
	sum := crc32.NewIEEE()
	r := io.TeeReader(interruptible{ctx, content}, sum)
	if _, err := io.CopyN(io.Discard, r, a.offset-a.content.start); err != nil {
		return nil, err
	}
	data, err := readGrowing(ctx, r, a.Bytes())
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

// readGrowing reads n bytes. A header's word is good for the first 256 MiB; more memory has to be earned with data.
func readGrowing(ctx context.Context, r io.Reader, n int) ([]byte, error) {
	var data []byte
	for len(data) < n {
		grown := tensor.Alloc(min(n, max(256<<20, 4*len(data))))
		if _, err := io.ReadFull(interruptible{ctx, r}, grown[copy(grown, data):]); err != nil {
			return nil, err
		}
		data = grown
	}
	return data, nil
}

// interruptible reads in pieces, and stops once its context has ended.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p[:min(len(p), 1<<20)])
}

// fromFortran reorders values whose first axis varies fastest so that the last does.
func fromFortran(data []byte, t tensor.Type) []byte {
	size, out := t.DType.Size(), tensor.Alloc(len(data))
	strides, position := t.Shape.Strides(t.Shape), make([]int, len(t.Shape))
	at := 0
	for value := range slices.Chunk(data, size) {
		copy(out[at*size:], value)
		for axis, n := range t.Shape {
			at += strides[axis]
			if position[axis]++; position[axis] < n {
				break
			}
			position[axis], at = 0, at-n*strides[axis]
		}
	}
	return out
}
