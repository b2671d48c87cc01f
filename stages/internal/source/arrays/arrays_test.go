package arrays

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// counting is the array that each test file holds, in its own way.
var counting = tensor.Of([]int16{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 2, 3, 2)

func encoded(order binary.ByteOrder, values ...int16) []byte {
	data, _ := binary.Append(nil, order, values)
	return data
}

func npyFile(dictionary string, values []byte) []byte {
	return slices.Concat([]byte(npy.Magic+"\x01\x00"), encoded(binary.LittleEndian, int16(len(dictionary))), []byte(dictionary), values)
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func zipped(method uint16, data []byte, keys ...string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, key := range keys {
		entry, _ := archive.CreateHeader(&zip.FileHeader{Name: key + ".npy", Method: method})
		_, _ = entry.Write(data)
	}
	archive.Close()
	return out.Bytes()
}

func countingNpy() []byte {
	return npyFile("{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3, 2)}", counting.Data)
}

func countingSafetensors() []byte {
	var out bytes.Buffer
	_ = safetensors.Write(&out, []safetensors.Named{{Name: "a", Tensor: tensor.New(tensor.Float32, 5)}, {Name: "b.c", Tensor: counting}}, nil)
	return out.Bytes()
}

type arrayFile struct {
	key  string
	data []byte
}

func goodFiles() map[string]arrayFile {
	bigEndian := encoded(binary.BigEndian, tensor.View[int16](counting.Data)...)
	idxFile := append([]byte{0, 0, 0x0b, 3, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 2}, bigEndian...)
	fortran := encoded(binary.LittleEndian, 0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11)
	return map[string]arrayFile{
		"npy":                 {"", countingNpy()},
		"big-endian npy":      {"", npyFile("{'descr': '>i2', 'fortran_order': False, 'shape': (2, 3, 2)}", bigEndian)},
		"Fortran npy":         {"", npyFile("{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3, 2)}", fortran)},
		"gzipped npy":         {"", gzipped(countingNpy())},
		"stored npz":          {"#b", zipped(zip.Store, countingNpy(), "a", "b")},
		"deflated npz":        {"#b", zipped(zip.Deflate, countingNpy(), "a", "b")},
		"npz of one array":    {"", zipped(zip.Deflate, countingNpy(), "arr_0")},
		"safetensors":         {"#b.c", countingSafetensors()},
		"gzipped safetensors": {"#b.c", gzipped(countingSafetensors())},
		"IDX":                 {"", idxFile},
		"gzipped IDX":         {"", gzipped(idxFile)},
	}
}

// readRow reads one sample of an array file.
func readRow(t *testing.T, path string, index int) (tensor.Tensor, error) {
	s := new(arraySource)
	if err := s.add(t.Context(), "x", path); err != nil {
		return tensor.Tensor{}, err
	}
	r, err := s.NewReader(t.Context())
	if err != nil {
		return tensor.Tensor{}, err
	}
	defer r.Close()
	into := sample.Sample{Fields: make([]sample.Buffer, 1)}
	err = r.Read(source.Address{Index: min(index, s.info.Len-1)}, &into)
	return into.Fields[0].Tensor, err
}

// save writes a file whose name says nothing of its content.
func (f arrayFile) save(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "array")
	if err := os.WriteFile(path, f.data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path + f.key
}

func TestEveryKindOfArrayFileGivesTheSameSamples(t *testing.T) {
	for kind, file := range goodFiles() {
		got, err := readRow(t, file.save(t), 1)
		if want := counting.Row(1); err != nil || !got.Equal(want.Type) || !bytes.Equal(got.Data, want.Data) {
			t.Errorf("%s: got %v %v, %v", kind, got.Type, got.Data, err)
		}
	}
}

func TestArrayFileThatIsCutOffIsNamed(t *testing.T) {
	for kind, file := range goodFiles() {
		for _, n := range []int{0, 3, 11, len(file.data) / 2, len(file.data) - 1} {
			path := arrayFile{file.key, file.data[:n]}.save(t)
			if _, err := readRow(t, path, 1); err == nil || !strings.Contains(err.Error(), path) {
				t.Errorf("%s cut to %d bytes: got %v", kind, n, err)
			}
		}
	}
}

func TestUnusableArrayFilesAreExplained(t *testing.T) {
	shaped := func(shape string) []byte {
		return npyFile("{'descr': '|u1', 'fortran_order': False, 'shape': ("+shape+")}", []byte{1})
	}
	damaged := zipped(zip.Store, countingNpy(), "a")
	damaged[bytes.Index(damaged, counting.Data)+5]++
	for want, file := range map[string]arrayFile{
		"is not .npy, .npz, safetensors or IDX": {"", []byte("x,y\n1,2\n")},
		`did you mean "x_train"`:                {"#x_trian", zipped(zip.Store, countingNpy(), "x_train", "y_train")},
		"add #key to the path; use one of a, b": {"", countingSafetensors()},
		"remove the #key":                       {"#x", countingNpy()},
		"first axis must be the sample":         {"", shaped("")},
		"empty":                                 {"", shaped("0, 3")},
		"too short for uint8 [99999, 99999]":    {"", gzipped(shaped("99999, 99999"))},
		"checksum":                              {"", damaged},
	} {
		if _, err := readRow(t, file.save(t), 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFieldsMustHaveAsManySamplesAsEachOther(t *testing.T) {
	s := new(arraySource)
	if err := s.add(t.Context(), "x", arrayFile{"#b.c", countingSafetensors()}.save(t)); err != nil {
		t.Fatal(err)
	}
	err := s.add(t.Context(), "y", arrayFile{"#a", countingSafetensors()}.save(t))
	if err == nil || !strings.Contains(err.Error(), `"y" has 5 samples but "x" has 2`) {
		t.Errorf("got %v", err)
	}
}

func TestLargePlainFileIsReadOnDemand(t *testing.T) {
	const rows = smallArray/4 + 1
	header := npyFile(fmt.Sprintf("{'descr': '>i2', 'fortran_order': False, 'shape': (%d, 2)}", rows), nil)
	path := arrayFile{data: header}.save(t)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteAt([]byte{0, 1, 0, 2}, int64(len(header)+4*(rows-1))); err != nil {
		t.Fatal(err)
	}
	got, err := readRow(t, path, rows-1)
	if a, _ := openArray(t.Context(), path); err != nil || !a.onDemand() || !slices.Equal(tensor.View[int16](got.Data), []int16{1, 2}) {
		t.Errorf("got %v, %v", got.Data, err)
	}
}

func FuzzArrayFile(f *testing.F) {
	for _, file := range goodFiles() {
		f.Add(file.data, file.key != "")
	}
	f.Fuzz(func(t *testing.T, data []byte, keyed bool) {
		file := arrayFile{data: data}
		if keyed {
			file.key = "#b"
		}
		if got, err := readRow(t, file.save(t), 1); err == nil && len(got.Data) != got.Bytes() {
			t.Errorf("%v has %d bytes", got.Type, len(got.Data))
		}
	})
}
