package volumes

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/source"
)

// isVolume reports whether a file's name is that of a volume.
func isVolume(name string) bool {
	return slices.ContainsFunc([]string{".nii", ".nii.gz", ".tif", ".tiff", ".npy"}, func(end string) bool { return strings.HasSuffix(strings.ToLower(name), end) })
}

// header is what is known of a file before its voxels are read.
type header struct {
	stored  tensor.Type // [depth, height, width, channels]
	grid    nifti.Grid
	inSpace bool  // whether the grid is the file's own, and not a plain one
	err     error // why the file cannot be read
}

// decoder reads files of any of the formats, on one goroutine.
type decoder struct {
	pages *picture.Decoder
	page  raster.Buffer
}

func newDecoder() *decoder { return &decoder{pages: picture.NewDecoder(picture.Options{})} }

type allocator = func(tensor.Type) tensor.Tensor

// read gives a file's header. Unless alloc is nil, it also reads the volume, into memory from one call of that.
func (d *decoder) read(f raster.File, alloc allocator) (h header, err error) {
	start := make([]byte, len(npy.Magic))
	n, _ := f.ReadAt(start, 0) // The reader of the format reports a failure.
	switch magic := string(start[:n]); {
	case magic == npy.Magic:
		h.stored, err = readArray(f, alloc)
	case strings.HasPrefix(magic, "II"), strings.HasPrefix(magic, "MM"):
		h.stored, err = d.readStack(f, alloc)
	default:
		return readNIfTI(f, alloc)
	}
	if err == nil {
		h.grid = nifti.PlainGrid([3]int(h.stored.Shape))
	}
	return h, err
}

func readNIfTI(f raster.File, alloc allocator) (header, error) {
	h, err := nifti.ReadHeader(f)
	if errors.Is(err, nifti.ErrNotNIfTI) {
		return header{}, errors.New("it is not a NIfTI file, a TIFF stack or a .npy file")
	}
	if err == nil && alloc != nil {
		_, err = nifti.Read(f, alloc)
	}
	return header{stored: h.Type, grid: h.Grid, inSpace: true}, err
}

func readArray(f raster.File, alloc allocator) (t tensor.Type, err error) {
	r := io.NewSectionReader(f, 0, f.Size())
	h, err := npy.ReadHeader(r)
	if t = h.Type; len(t.Shape) == 3 {
		t.Shape = slices.Concat(t.Shape, tensor.Shape{1})
	}
	switch {
	case err != nil:
		return t, err
	case len(t.Shape) != 4 || slices.Contains(t.Shape, 0):
		return t, fmt.Errorf("it holds %v, but a volume is [depth, height, width], with or without channels after that", h.Shape)
	}
	if err := source.CheckSampleSize(t); err != nil {
		return t, err
	}
	if err := raster.CheckExpansion(h.Size+t.Bytes(), int(f.Size()), 1); err != nil || alloc == nil {
		return t, err
	}
	values := alloc(t).Data
	if _, err := io.ReadFull(r, values); err != nil {
		return t, raster.Damaged(err)
	}
	h.ToNative(values)
	return t, nil
}

// readStack takes a TIFF's pages for planes. If the file says that some of them are channels, those are joined.
func (d *decoder) readStack(f raster.File, alloc allocator) (t tensor.Type, err error) {
	pages, err := picture.Pages(f)
	if err != nil {
		return t, err
	}
	planes := picture.ChannelGroups(f, pages)
	if planes == nil {
		planes = slices.Collect(slices.Chunk(pages, 1))
	}
	first, err := d.pages.Type(f, pages[0])
	if err != nil {
		return t, err
	}
	for number, page := range pages {
		if own, err := d.pages.Type(f, page); err != nil {
			return t, fmt.Errorf("page %d: %w", number, err)
		} else if !own.Equal(first) {
			return t, fmt.Errorf("page %d is %v, but the first is %v; the planes of a volume must be alike", number, own, first)
		}
	}
	t = tensor.Type{DType: first.DType, Shape: tensor.Shape{len(planes), first.Shape[0], first.Shape[1], first.Shape[2] * len(planes[0])}}
	if err := source.CheckSampleSize(t); err != nil || alloc == nil {
		return t, err
	}
	volume := alloc(t)
	for z, channels := range planes {
		if err := d.readPlane(f, channels, volume.Row(z)); err != nil {
			return t, fmt.Errorf("plane %d: %w", z, err)
		}
	}
	return t, nil
}

func (d *decoder) readPlane(f raster.File, channels []picture.Page, plane tensor.Tensor) error {
	for i, page := range channels {
		pixels, err := d.pages.Decode(f, page, d.page.Make)
		if err != nil {
			return err
		}
		raster.CopyChannels(plane, pixels, i)
	}
	return nil
}
