package jpeg

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
)

const (
	lookAhead     = 12 // bits that index a table
	maxCodeBits   = 16
	blockSize     = 64            // coefficients
	maxBlockBytes = blockSize * 4 // a code and its value have fewer than 32 bits

	endOfBlock = 0x00
	zeroRun    = 0xf0

	maxDCBits = 11
	maxACBits = 10
)

// huffmanTable is a Huffman table. A symbol's low four bits count the bits of value that follow its code. In a table of AC
// coefficients, its high four count the zeros before that value.
type huffmanTable struct {
	spec    []byte                   // as the file has it: the number of codes of each length, then their symbols
	short   [1 << lookAhead]symbol   // by the next bits
	long    []symbol                 // by the next maxCodeBits, inverted: the longest codes start with the most ones
	strides [1 << lookAhead]progress // for an AC table: how far the next bits advance through a block
	sizes   [maxDCBits + 1]code      // for a DC table: the code of each symbol
}

// symbol is what a code stands for. A length of 0 means that there is no such code.
type symbol struct{ length, value uint8 }

type code struct {
	symbol
	bits uint16
}

// progress packs the bits and the coefficients read so far in a block into one number, so that one addition advances both.
type progress uint32

const (
	coefficient progress = 1 << 16
	full                 = blockSize * coefficient
	ended                = 2 * full // an endOfBlock has been passed
)

func (p progress) bits() int { return int(p % coefficient) }

// stride is the progress that an AC symbol and its value make.
func (s symbol) stride() progress {
	if s.value == endOfBlock {
		return progress(s.length) + ended
	}
	return progress(s.length+s.value&15) + progress(s.value>>4+1)*coefficient
}

// define builds the table, unless the previous image had the same one. It reports whether the codes fit their lengths.
func (t *huffmanTable) define(spec []byte, ac bool) bool {
	if bytes.Equal(spec, t.spec) {
		return true
	}
	codes, ok := listCodes(spec, ac)
	if !ok {
		return false
	}
	*t = huffmanTable{spec: bytes.Clone(spec), long: t.long[:0]}
	for _, c := range codes {
		if t.add(c); !ac {
			t.sizes[c.value] = c
		}
	}
	if ac {
		fillStrides(t.strides[:], codes, 0)
	}
	return true
}

// listCodes gives a table's codes, shortest first. It leaves out the symbols that a sequential image
// of 8 bits never uses, since decoders disagree about those.
func listCodes(spec []byte, ac bool) (codes []code, ok bool) {
	next, values := 0, spec[maxCodeBits:]
	codes = make([]code, 0, len(values))
	for i, count := range spec[:maxCodeBits] {
		length := uint8(i + 1)
		if next+int(count) >= 1<<length {
			return nil, false
		}
		for _, value := range values[:count] {
			usualAC := value&15 >= 1 && value&15 <= maxACBits || value == endOfBlock || value == zeroRun
			if ac && usualAC || !ac && value <= maxDCBits {
				codes = append(codes, code{symbol{length, value}, uint16(next)})
			}
			next++
		}
		next, values = 2*next, values[count:]
	}
	return codes, true
}

func (t *huffmanTable) add(c code) {
	if c.length <= lookAhead {
		share := len(t.short) >> c.length
		fill(t.short[int(c.bits)*share:][:share], c.symbol)
		return
	}
	share := 1 << (maxCodeBits - c.length)
	end := 1<<maxCodeBits - int(c.bits)*share
	t.long = append(t.long, make([]symbol, max(end-len(t.long), 0))...)
	fill(t.long[end-share:end], c.symbol)
}

// fillStrides stores, for each bit pattern that indexes dst, p plus the progress of all the complete codes in the pattern.
// A pattern without any complete code gets a full block, which makes skipAC take its slow path.
func fillStrides(dst []progress, codes []code, p progress) {
	fill(dst, cmp.Or(p, full))
	for _, c := range codes {
		share := len(dst) >> c.length
		if share == 0 || p >= ended {
			return
		}
		if further := p + c.stride(); further&full == 0 {
			// What follows is the same whatever the value's bits are.
			part, after := dst[int(c.bits)*share:][:share], max(share>>(c.value&15), 1)
			fillStrides(part[:after], codes, further)
			for n := after; n < share; n *= 2 {
				copy(part[n:], part[:n])
			}
		}
	}
}

func fill[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}

// decode gives the symbol whose code is at the top of word.
func (t *huffmanTable) decode(word uint64) symbol {
	if s := t.short[word>>(64-lookAhead)]; s.length != 0 {
		return s
	}
	if i := int(^word >> (64 - maxCodeBits)); i < len(t.long) {
		return t.long[i]
	}
	return symbol{}
}

// difference gives the DC difference at the top of word, which starts with s's code.
func (s symbol) difference(word uint64) int {
	// A value whose first bit is 0 is negative, and is stored plus 2ⁿ − 1.
	word <<= s.length & 63
	negative := int(^word >> 63)
	return int(word>>(64-s.value)) - negative*(1<<(s.value&63)-1)
}

// writeDC reports whether the table has a code for a difference of this size.
func (t *huffmanTable) writeDC(w *bitWriter, difference int) bool {
	size := bits.Len(uint(max(difference, -difference)))
	if size > maxDCBits || t.sizes[size].length == 0 {
		return false
	}
	if difference < 0 {
		difference += 1<<size - 1
	}
	w.write(uint64(t.sizes[size].bits)<<size|uint64(difference), int(t.sizes[size].length)+size)
	return true
}

// skipBlocks gives the position after some blocks, or -1. It adds their DC differences to their components' sums.
func skipBlocks(data []byte, at int, blocks []block, sums *[maxComponents]int) int {
	for _, b := range blocks {
		word := peek(data, at)
		dc := b.dc.decode(word)
		sums[b.component] += dc.difference(word)
		n := dc.length + dc.value
		if at = b.ac.skipAC(data, at+int(n), word<<(n&63)); at < 0 || dc.length == 0 {
			return -1
		}
	}
	return at
}

// skipAC gives the position after the rest of a block, or -1. The word has the next maxCodeBits or more.
// Nearly all of a crop's time is spent here.
func (t *huffmanTable) skipAC(data []byte, at int, word uint64) int {
	block := (*[maxBlockBytes + 8]byte)(data[at>>3:]) // A byte can index this without a check.
	peek := func(p progress, skip progress) uint64 {
		i := int(uint8(p >> 3))
		return binary.BigEndian.Uint64(block[i:i+8]) << ((p&7 + skip) & 63)
	}
	for p := coefficient + progress(at&7); ; {
		stride := t.strides[word>>(64-lookAhead)]
		if p+stride < full {
			word, p = peek(p, stride), p+stride // Loading from the old position lets the load overlap the look-up.
			continue
		}
		if (p+stride)&full == 0 { // It ended within the block.
			return at&^7 + (p + stride).bits()
		}
		// A full block has no endOfBlock, so the stride may reach into the next. Take one symbol.
		s := t.decode(word)
		switch p += s.stride(); {
		case s.length == 0 || p&^ended >= full+coefficient:
			return -1
		case p >= full:
			return at&^7 + p.bits()
		}
		word = peek(p, 0)
	}
}
