package jpeg

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// peek gives at least 57 bits from a position on, the first as the highest.
func peek(data []byte, at int) uint64 {
	i := at >> 3
	return binary.BigEndian.Uint64(data[i:i+8:i+8]) << (at & 7)
}

// bitWriter appends bits, each byte's highest first.
type bitWriter struct {
	data    []byte
	pending uint64 // in its lowest `have` bits
	have    int    // fewer than 8
}

// maxWrite is the most bits that one write takes.
const maxWrite = 56

func (w *bitWriter) write(value uint64, n int) {
	w.pending, w.have = w.pending<<n|value, w.have+n
	w.data = binary.BigEndian.AppendUint64(w.data, w.pending<<(64-w.have))[:len(w.data)+w.have>>3]
	w.have &= 7
}

// copy appends the bits of data between two positions.
func (w *bitWriter) copy(data []byte, from, to int) {
	// Seven bytes at a time leave the number of pending bits as it is.
	at, shift, have := len(w.data), from&7, w.have&7
	out, in, pending := slices.Grow(w.data, (to-from)/8+8), data[from>>3:], w.pending
	for out = out[:cap(out)]; to-from >= maxWrite; from, at, in = from+maxWrite, at+maxWrite/8, in[maxWrite/8:] {
		pending = pending<<maxWrite | binary.BigEndian.Uint64(in)<<shift>>(64-maxWrite)
		binary.BigEndian.PutUint64(out[at:], pending<<(64-maxWrite-have))
	}
	if w.data, w.pending = out[:at], pending; from < to {
		n := to - from
		w.write(peek(data, from)>>(64-n), n)
	}
}

// finish fills the last byte with ones.
func (w *bitWriter) finish() []byte {
	n := -w.have & 7
	w.write(1<<n-1, n)
	return w.data
}

// unstuff appends coded bytes to dst, up to the next marker, which it returns. In them, 0xff is written 0xff 0x00.
// At the end of the data the marker is 0.
func unstuff(dst, data []byte) (_ []byte, marker byte, rest []byte) {
	for {
		i := bytes.IndexByte(data, 0xff)
		switch {
		case i < 0 || i+1 == len(data):
			return dst, 0, nil
		case data[i+1] != 0:
			return append(dst, data[:i]...), data[i+1], data[i+2:]
		}
		dst, data = append(dst, data[:i+1]...), data[i+2:]
	}
}

// stuff is the inverse of unstuff.
func stuff(dst, data []byte) []byte {
	for {
		i := bytes.IndexByte(data, 0xff)
		if i < 0 {
			return append(dst, data...)
		}
		dst, data = append(append(dst, data[:i+1]...), 0), data[i+1:]
	}
}
