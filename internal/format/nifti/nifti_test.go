package nifti

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

// encode writes a file of 4 × 3 × 2 voxels along x, y and z, which count from 0 in the order in which they are stored.
func encode(order binary.ByteOrder, version int, change func(*header2)) []byte {
	h := header2{
		Size: size2, DataType: 4, Bits: 16, Dim: [8]int64{3, 4, 3, 2}, PixDim: [8]float64{1, 1, 1, 1}, Offset: size2 + 4,
		SCode: 1, SForm: [3][4]float64{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}, Magic: [8]byte([]byte(magic2)),
	}
	if version == 1 {
		h.Offset = size1 + 4
	}
	change(&h)
	var fields any = h
	if version == 1 {
		fields = h.narrowed()
	}
	voxels := make([]int16, 24)
	for i := range voxels {
		voxels[i] = int16(i)
	}
	var file bytes.Buffer
	for _, part := range []any{fields, int32(0), voxels} {
		_ = binary.Write(&file, order, part) // A Buffer cannot fail.
	}
	return file.Bytes()
}

func zipped(data []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = w.Write(data)
	_ = w.Close()
	return file.Bytes()
}

func read(data []byte) (tensor.Tensor, error) {
	return Read(bytes.NewReader(data), func(t tensor.Type) tensor.Tensor { return tensor.New(t.DType, t.Shape...) })
}

func TestEveryOrientationIsReadAsRASAndWrittenBackAsItWas(t *testing.T) {
	lengths, spacing := [3]int{4, 3, 2}, [3]float64{0.5, 2, 3}
	for i := range 48 {
		// Each stored axis runs along one of the scanner's, forwards or backwards.
		along, backwards := [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}[i/8], i%8
		order, version := []binary.ByteOrder{binary.LittleEndian, binary.BigEndian}[i%2], 1+i/2%2
		data := encode(order, version, func(h *header2) {
			h.SForm = [3][4]float64{{3: 10}, {3: -20}, {3: 30}}
			for axis, world := range along {
				h.SForm[world][axis] = spacing[axis] * float64(1-2*(backwards>>axis&1))
			}
		})
		h, err := ReadHeader(bytes.NewReader(zipped(data)))
		volume, readErr := read(data)
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		values := volume.As(tensor.Float32).Float32s()
		for stored := range 24 {
			var at [3]int // depth, height, width
			for axis, place := range [3]int{stored % 4, stored / 4 % 3, stored / 12} {
				if at[2-along[axis]] = place; backwards>>axis&1 == 1 {
					at[2-along[axis]] = lengths[axis] - 1 - place
				}
				if h.Grid.Spacing()[2-along[axis]] != spacing[axis] {
					t.Fatalf("case %d has the spacing %v", i, h.Grid.Spacing())
				}
			}
			if got := values[(at[0]*volume.Shape[1]+at[1])*volume.Shape[2]+at[2]]; got != float32(stored) {
				t.Fatalf("case %d has %v at %v, want %d", i, got, at, stored)
			}
		}

		var file bytes.Buffer
		if err := Write(&file, &h.Grid, volume); err != nil {
			t.Fatal(err)
		}
		again, err := ReadHeader(bytes.NewReader(file.Bytes()))
		plain := encode(binary.LittleEndian, 1, func(*header2) {})
		if err != nil || again.Grid.fields.SForm != h.Grid.fields.SForm || !bytes.HasSuffix(file.Bytes(), plain[len(plain)-48:]) {
			t.Fatalf("case %d was written with the affine %v, or with its voxels in another order (%v)", i, again.Grid.fields.SForm, err)
		}
	}
}

func TestAQuaternionPlacesAFileWithNoSFormAndASlopeScalesIt(t *testing.T) {
	volume, err := read(encode(binary.LittleEndian, 1, func(h *header2) {
		h.SCode, h.QCode, h.Quaternion, h.Slope, h.Intercept = 0, 1, [3]float64{0, 0, 1}, 0.5, 1 // half a turn about z
	}))
	if err != nil || !slices.Equal(volume.Float32s()[:2], []float32{11*0.5 + 1, 10*0.5 + 1}) {
		t.Errorf("got %v, %v", volume, err)
	}
}

func TestBadFilesAreRefusedWithTheirCause(t *testing.T) {
	with := func(change func(*header2)) []byte { return encode(binary.LittleEndian, 2, change) }
	whole := zipped(with(func(*header2) {}))
	for want, data := range map[string][]byte{
		"singular":       with(func(h *header2) { h.SForm[1] = h.SForm[0] }),
		"over the limit": with(func(h *header2) { h.Dim = [8]int64{3, 1 << 40, 1 << 40, 1 << 40} }),
		"the size":       with(func(h *header2) { h.Dim[2] = -3 }),
		"vox_offset":     with(func(h *header2) { h.Offset = math.MaxInt64 }),
		"type 32":        with(func(h *header2) { h.DataType = 32 }),
		".hdr and .img":  with(func(h *header2) { h.Magic[1] = 'i' }),
		"cut":            whole[:len(whole)-20],
		"ends too soon":  with(func(h *header2) { h.Dim[1] = 400 }),
		"not a NIfTI":    []byte("P5 1 1 255 x"),
	} {
		if _, err := read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for version := 1; version <= 2; version++ {
		f.Add(encode(binary.LittleEndian, version, func(*header2) {}))
		f.Add(zipped(encode(binary.BigEndian, version, func(h *header2) { h.SCode, h.QCode, h.Slope = 0, 1, 2 })))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ReadHeader(bytes.NewReader(data))
		if err != nil || h.Bytes() > 1<<20 {
			return
		}
		volume, err := read(data)
		if err != nil {
			return
		}
		var file bytes.Buffer
		if !volume.Equal(h.Type) || Write(&file, &h.Grid, volume) != nil {
			t.Fatalf("the header promised %v, and the file gave %v, or that cannot be written", h.Type, volume.Type)
		}
		if again, err := read(file.Bytes()); err != nil || !bytes.Equal(again.Data, volume.Data) {
			t.Fatalf("the volume changed on its way through a file (%v)", err)
		}
	})
}
