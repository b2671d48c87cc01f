package source

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// imageSource reads each image from its file when it is asked for.
type imageSource struct {
	info    Info
	columns []*imageColumn
	labels  []int64 // of the first column's files, for a last field; or nil
}

func newImageSource(columns []*imageColumn, o FileOptions) *imageSource {
	info := Info{Len: len(columns[0].images), SkipErrors: o.skips(), Decoder: columns[0].options.JPEG.String()}
	for _, c := range columns {
		info.Fields = append(info.Fields, c.Field)
	}
	return &imageSource{info: info, columns: columns}
}

func (s *imageSource) Info() Info { return s.info }

// Name gives the file of the field named image, else of the first, below the folder that the spec names.
// A page of a lone stack has its number as its name, and a page of one of several both: a.tif#3.
func (s *imageSource) Name(index int) string {
	c := s.columns[max(sample.Index(s.info.Fields, "image"), 0)]
	switch image := c.images[index]; {
	case image.page == picture.Only:
		return c.files[image.file]
	case c.named:
		return strconv.Itoa(index)
	default:
		return c.files[image.file] + "#" + strconv.Itoa(image.number)
	}
}

func (s *imageSource) NewReader(context.Context) (Reader, error) {
	r := &imageReader{imageSource: s}
	for _, c := range s.columns {
		r.decoders = append(r.decoders, picture.NewDecoder(c.options))
	}
	return r, nil
}

type imageReader struct {
	*imageSource
	decoders []*picture.Decoder
}

func (*imageReader) Close() error { return nil }

func (r *imageReader) Read(at Address, into *sample.Sample) error {
	for i, c := range r.columns {
		if into.Fields[i].Unwanted {
			continue
		}
		if err := r.readImage(i, c.images[at.Index], into); err != nil {
			return fmt.Errorf("%s: %w", c.describe(c.images[at.Index]), err)
		}
	}
	if r.labels != nil {
		label := into.Fields[len(r.columns)].Make(labelType)
		tensor.View[int64](label.Data)[0] = r.labels[r.columns[0].images[at.Index].file]
	}
	return nil
}

func (r *imageReader) readImage(field int, image storedImage, into *sample.Sample) error {
	c, buffer, start := r.columns[field], &into.Fields[field], time.Now()
	return withFile(c.path(image.file), func(f raster.File) error {
		into.NoteRead(start, 0)
		pixels, err := r.decoders[field].DecodeWindow(timedFile{f, into}, image.page, buffer.Make, buffer.Window)
		if err != nil {
			return err
		}
		return c.checkPixels(pixels.Type)
	})
}

// timedFile tells a sample how long each read took.
type timedFile struct {
	raster.File
	sample *sample.Sample
}

func (f timedFile) ReadAt(p []byte, offset int64) (int, error) {
	defer f.sample.NoteRead(time.Now(), len(p))
	return f.File.ReadAt(p, offset)
}
