package npy

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func file(version byte, dictionary string) []byte {
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(dictionary)))
	if version == 1 {
		length = length[:2]
	}
	return []byte(Magic + string([]byte{version, 0}) + string(length) + dictionary)
}

func TestWrittenArraysReadBack(t *testing.T) {
	for dtype := range codes {
		for _, shape := range []tensor.Shape{{}, {3}, {2, 0}, {2, 1, 3}} {
			want := tensor.New(dtype, shape...)
			copy(want.Data, "\x01\x00\x01")
			var b bytes.Buffer
			if err := Write(&b, want); err != nil {
				t.Fatal(err)
			}
			h, err := ReadHeader(&b)
			if err != nil || !h.Equal(want.Type) || h.Size%64 != 0 || h.BigEndian || h.Fortran || !bytes.Equal(b.Bytes(), want.Data) {
				t.Errorf("%v came back as %+v, %v", want.Type, h, err)
			}
		}
	}
}

func TestHeaderKeepsItsSizeAsTheFirstAxisGrows(t *testing.T) {
	for shape := (tensor.Shape{0}); len(shape) < 40; shape = append(shape, 1) {
		var empty, full bytes.Buffer
		_ = WriteHeader(&empty, tensor.Type{DType: tensor.Uint8, Shape: shape})
		_ = WriteHeader(&full, tensor.Type{DType: tensor.Uint8, Shape: shape.With(0, 1<<39)})
		if empty.Len() == 0 || empty.Len() != full.Len() {
			t.Errorf("with %d axes the header grows from %d to %d bytes", len(shape), empty.Len(), full.Len())
		}
	}
}

func TestHeadersOfOtherWritersAreRead(t *testing.T) {
	for version := range byte(3) {
		data := file(version+1, `{"shape":(7L,2L),"fortran_order":True,"descr":">f8"}`)
		h, err := ReadHeader(bytes.NewReader(data))
		if err != nil || h.String() != "float64 [7, 2]" || !h.BigEndian || !h.Fortran || h.Size != len(data) {
			t.Errorf("version %d: got %+v, %v", version+1, h, err)
		}
	}
}

func badFiles() map[string][]byte {
	with := func(descr, shape string) []byte {
		return file(1, "{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+"}")
	}
	return map[string][]byte{
		"not a .npy":     []byte("some other file"),
		"cut off":        with("'<f4'", "()")[:20],
		"version 9":      file(9, ""),
		"limit of 1 MiB": []byte(Magic + "\x02\x00\xff\xff\xff\xff"),
		"lacks":          file(1, "{}"),
		"records":        with("[('a', '<f4')]", "()"),
		"Python objects": with("'|O'", "()"),
		"astype":         with("'<c8'", "()"),
		"an axis":        with("'<f4'", "(-1,)"),
		"limit of 1 TiB": with("'<f4'", "(4294967296, 4294967296)"),
	}
}

func TestBadHeadersAreExplained(t *testing.T) {
	for want, data := range badFiles() {
		if _, err := ReadHeader(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestZipHoldsEachArrayUnderItsName(t *testing.T) {
	var b bytes.Buffer
	if err := WriteZip(&b, []string{"0.x", "1.x"}, []tensor.Tensor{tensor.New(tensor.Int8), tensor.Of([]uint8{4, 5}, 2)}); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(b.Bytes()), int64(b.Len()))
	if err != nil {
		t.Fatal(err)
	}
	entry, err := archive.Open("1.x.npy")
	if err != nil {
		t.Fatal(err)
	}
	h, err := ReadHeader(entry)
	if values, _ := io.ReadAll(entry); err != nil || h.String() != "uint8 [2]" || string(values) != "\x04\x05" {
		t.Errorf("got %v %v, %v", h.Type, values, err)
	}
}

func FuzzReadHeader(f *testing.F) {
	f.Add(file(2, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }"))
	for _, data := range badFiles() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		if h, err := ReadHeader(r); err == nil && (h.Size != len(data)-r.Len() || h.Bytes() < 0 || h.Bytes() > tensor.MaxBytes) {
			t.Errorf("accepted %+v", h)
		}
	})
}
