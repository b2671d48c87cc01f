package tiff

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// toElements turns a decompressed row into elements in the machine's byte order, either in place or in scratch.
func (l *layout) toElements(scratch, row []byte, bigEndian bool) []byte {
	size, stride := l.stored.DType.Size(), l.chunkSamples()
	switch {
	case l.isPacked():
		l.unpack(scratch, row, bigEndian)
		return scratch
	case l.predictor == floatPredictor:
		accumulate(row, stride)
		interleave(scratch, row, size)
		return scratch
	case bigEndian && size > 1:
		for element := range slices.Chunk(row, size) {
			slices.Reverse(element)
		}
	}
	if l.predictor == integerPredictor {
		switch size {
		case 1:
			accumulate(row, stride)
		case 2:
			accumulate(tensor.View[uint16](row), stride)
		case 4:
			accumulate(tensor.View[uint32](row), stride)
		default:
			accumulate(tensor.View[int64](row), stride)
		}
	}
	return row
}

// accumulate undoes the taking of differences between values that are stride apart.
func accumulate[T uint8 | uint16 | uint32 | int64](values []T, stride int) {
	for i := stride; i < len(values); i++ {
		values[i] += values[i-stride]
	}
}

// interleave gathers elements from a row that has all their highest bytes, then all their next, and so on.
func interleave(dst, row []byte, size int) {
	count := len(row) / size
	for b := range size {
		for i, v := range row[b*count:][:count] {
			dst[i*size+size-1-b] = v
		}
	}
}

// unpack widens samples that are packed from each byte's highest bit down. Those of whole bytes follow the file's
// byte order. Shades of 1, 2 and 4 bits are stretched to 0..255.
func (l *layout) unpack(dst, row []byte, bigEndian bool) {
	if l.bits%8 == 0 && !bigEndian {
		for sample := range slices.Chunk(row, l.bits/8) {
			slices.Reverse(sample)
		}
	}
	size, stretch := l.stored.DType.Size(), l.white()/(1<<l.bits-1)
	var pending uint64 // the highest `have` bits are the next
	have := 0
	for element := range slices.Chunk(dst, size) {
		for ; have < l.bits; have, row = have+8, row[1:] {
			pending |= uint64(row[0]) << (56 - have)
		}
		value := pending >> (64 - l.bits) * stretch
		if l.format == signed {
			value = uint64(int64(pending) >> (64 - l.bits))
		}
		pending, have = pending<<l.bits, have-l.bits
		for b := range element {
			element[b] = byte(value >> (8 * b))
		}
	}
}

// white is the greatest value of an unsigned sample, once it is unpacked.
func (l *layout) white() uint64 {
	if 8%l.bits == 0 && l.photometric != paletted {
		return 0xff
	}
	return 1<<l.bits - 1
}
