// Package npy reads the headers of NumPy's .npy files, and writes .npy and .npz files.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// Magic is how every .npy file starts.
const Magic = "\x93NUMPY"

// maxHeader bounds the text of a header. Real ones are about a hundred bytes long.
const maxHeader = 1 << 20

// Header describes the array that follows it.
type Header struct {
	tensor.Type
	BigEndian bool
	Fortran   bool // the first axis varies fastest
	Size      int  // bytes before the first value
}

var codes = map[tensor.DType]string{
	tensor.Bool: "b1", tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
}

// A header is a Python dictionary with these three keys, in any order.
var (
	descrEntry = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]*)['"]|\[)`)
	orderEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// ReadHeader reads a header of version 1, 2 or 3, and leaves r at the first value.
func ReadHeader(r io.Reader) (Header, error) {
	text, size, err := readText(r)
	if err != nil {
		return Header{}, err
	}
	descr, order, shape := descrEntry.FindStringSubmatch(text), orderEntry.FindStringSubmatch(text), shapeEntry.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return Header{}, errors.New("the .npy header is damaged: it lacks descr, fortran_order or shape")
	}
	h := Header{BigEndian: descr[1] == ">", Fortran: order[1] == "True", Size: size}
	if h.DType, err = parseDType(descr[2]); err != nil {
		return Header{}, err
	}
	if h.Shape, err = parseShape(shape[1]); err != nil {
		return Header{}, err
	}
	return h, h.Check()
}

// readText gives the header's dictionary, and the number of bytes up to its end.
func readText(r io.Reader) (text string, size int, err error) {
	var start [len(Magic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return "", 0, cutOff(err)
	}
	if string(start[:len(Magic)]) != Magic {
		return "", 0, errors.New("not a .npy file")
	}
	var length [4]byte
	width := len(length)
	switch version := start[len(Magic)]; version {
	case 1:
		width = 2
	case 2, 3:
	default:
		return "", 0, fmt.Errorf(".npy version %d is not known; versions 1 to 3 are", version)
	}
	if _, err := io.ReadFull(r, length[:width]); err != nil {
		return "", 0, cutOff(err)
	}
	n := binary.LittleEndian.Uint32(length[:])
	if n > maxHeader {
		return "", 0, fmt.Errorf("the .npy header claims %d bytes, over the limit of 1 MiB", n)
	}
	dictionary := make([]byte, n)
	if _, err := io.ReadFull(r, dictionary); err != nil {
		return "", 0, cutOff(err)
	}
	return string(dictionary), len(start) + width + len(dictionary), nil
}

func cutOff(err error) error { return fmt.Errorf("the .npy header is cut off: %w", err) }

func parseDType(code string) (tensor.DType, error) {
	for dtype, known := range codes {
		if code == known {
			return dtype, nil
		}
	}
	switch {
	case code == "":
		return 0, errors.New("the array holds records; save each of their fields as an array of its own")
	case code[0] == 'O':
		return 0, errors.New("the array holds Python objects; save numbers of one shape, such as np.stack gives")
	}
	return 0, fmt.Errorf("NumPy's type %q is not supported; save the array with astype(np.float32) or astype(np.int64)", code)
}

func parseShape(tuple string) (tensor.Shape, error) {
	shape := tensor.Shape{}
	for axis := range strings.FieldsSeq(strings.ReplaceAll(tuple, ",", " ")) {
		n, err := strconv.Atoi(strings.TrimSuffix(axis, "L")) // Python 2 marks long integers.
		if err != nil || n < 0 {
			return nil, fmt.Errorf("the .npy header is damaged: %.20q is not the length of an axis", axis)
		}
		shape = append(shape, n)
	}
	return shape, nil
}
