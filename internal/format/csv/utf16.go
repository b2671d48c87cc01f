package csv

import (
	"bufio"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// IsUTF16 reports whether a text with this start has to go through FromUTF16.
func IsUTF16(start []byte) bool {
	_, ok := byteOrder(start)
	return ok
}

// FromUTF16 gives a text in UTF-8 if it is in UTF-16, and else as it is.
func FromUTF16(text io.Reader) io.Reader {
	buffered := bufio.NewReader(text)
	start, _ := buffered.Peek(4) // A text too short to tell is not UTF-16.
	if order, ok := byteOrder(start); ok {
		return unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(buffered)
	}
	return buffered
}

// byteOrder goes by the byte order mark, or else by the zeros in two Latin letters.
func byteOrder(b []byte) (_ unicode.Endianness, ok bool) {
	switch {
	case len(b) < 4:
	case b[0] == 0xff && b[1] == 0xfe, b[0] != 0 && b[1] == 0 && b[2] != 0 && b[3] == 0:
		return unicode.LittleEndian, true
	case b[0] == 0xfe && b[1] == 0xff, b[0] == 0 && b[1] != 0 && b[2] == 0 && b[3] != 0:
		return unicode.BigEndian, true
	}
	return unicode.BigEndian, false
}
