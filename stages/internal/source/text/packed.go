package text

import (
	"encoding/binary"

	"github.com/pipe/pipe/internal/tokenizer"
)

// packed is token ids, little-endian, in as few bytes each as their tokenizer needs.
type packed struct {
	width int
	data  []byte
}

func widthOf(t *tokenizer.Tokenizer) int {
	switch {
	case t.Size() <= 1<<8:
		return 1
	case t.Size() <= 1<<16:
		return 2
	}
	return 4
}

func (p packed) len() int64 { return int64(len(p.data) / p.width) }

func (p packed) at(i int64) int32 {
	switch p.width {
	case 1:
		return int32(p.data[i])
	case 2:
		return int32(binary.LittleEndian.Uint16(p.data[2*i:]))
	}
	return int32(binary.LittleEndian.Uint32(p.data[4*i:]))
}

func (p *packed) append(ids []int32) {
	for _, id := range ids {
		p.data = binary.LittleEndian.AppendUint32(p.data, uint32(id))[:len(p.data)+p.width]
	}
}

func (p packed) greatest(from, to int64) (id int32) {
	for i := from; i < to; i++ {
		id = max(id, p.at(i))
	}
	return id
}
