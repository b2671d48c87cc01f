package nifti

import (
	"bufio"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// ReadHeader reads a file's header, and checks that the file is large enough for what it promises.
func ReadHeader(f raster.File) (Header, error) {
	h, _, err := open(f, 1<<12)
	return h, err
}

// open leaves the reader at the end of the header.
func open(f raster.File, buffer int) (h Header, r io.Reader, err error) {
	stored, ratio := bufio.NewReaderSize(io.NewSectionReader(f, 0, f.Size()), buffer), 1
	r = stored
	if start, _ := stored.Peek(2); string(start) == "\x1f\x8b" {
		if r, err = gzip.NewReader(stored); err != nil {
			return h, nil, raster.Damaged(err)
		}
		ratio = raster.DeflateRatio
	}
	if h, err = readHeader(r); err != nil {
		return h, nil, err
	}
	return h, r, raster.CheckExpansion(int(h.Grid.fields.Offset)+h.Shape.Size()*h.stored.Size(), int(f.Size()), ratio)
}

// Read gives a file's volume, in memory that it gets from one call of alloc. That memory need not be zeroed.
func Read(f raster.File, alloc func(tensor.Type) tensor.Tensor) (tensor.Tensor, error) {
	h, r, err := open(f, 1<<18)
	if err != nil {
		return tensor.Tensor{}, err
	}
	if _, err := io.CopyN(io.Discard, r, h.Grid.fields.Offset-int64(h.Grid.fields.Size)); err != nil {
		return tensor.Tensor{}, raster.Damaged(err)
	}
	volume, row := alloc(h.Type), tensor.New(h.stored, h.Grid.stored[0]*h.colours)
	values, scale := row, func() {}
	if h.scaled() {
		values = tensor.New(tensor.Float32, row.Shape...)
		scale = h.scaler(values, row)
	}
	voxel, size := h.Shape.Last()*h.DType.Size(), h.colours*h.DType.Size()
	for channel := 0; channel < voxel && err == nil; channel += size {
		err = h.Grid.eachRow(func(first, step int) error {
			_, err := io.ReadFull(r, row.Data)
			if h.bigEndian {
				npy.SwapBytes(row.Data, h.stored)
			}
			scale()
			copyVoxels(volume.Data, first*voxel+channel, step*voxel, values.Data, 0, size, h.Grid.stored[0], size)
			return err
		})
	}
	if _, packed := r.(*gzip.Reader); packed && err == nil { // Its checksum comes last.
		_, err = io.Copy(io.Discard, io.LimitReader(r, maxOffset))
	}
	if err != nil {
		return tensor.Tensor{}, raster.Damaged(err)
	}
	return volume, nil
}

// scaler gives a function that sets dst from the values that src then has. It rounds only once.
func (h *Header) scaler(dst, src tensor.Tensor) func() {
	exact, slope, intercept := tensor.New(tensor.Float64, src.Shape...), h.Grid.fields.Slope, h.Grid.fields.Intercept
	if math.IsNaN(intercept) {
		intercept = 0
	}
	return func() {
		tensor.Convert(exact, src)
		scaled := dst.Float32s()
		for i, v := range tensor.View[float64](exact.Data) {
			scaled[i] = float32(v*slope + intercept)
		}
	}
}

// copyVoxels copies count pieces of a size, between places that are some bytes apart.
func copyVoxels(dst []byte, to, toStep int, src []byte, from, fromStep, count, size int) {
	if toStep == size && fromStep == size {
		count, size = 1, count*size
	}
	for range count {
		copy(dst[to:to+size], src[from:])
		to, from = to+toStep, from+fromStep
	}
}
