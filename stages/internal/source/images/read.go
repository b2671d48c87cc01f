package images

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// imageSource reads each image from its file when it is asked for.
type imageSource struct {
	info        source.Info
	columns     []*column
	checksTurns bool    // whether to look for images that EXIF parts from their partners, as the probed ones showed none
	labels      []int64 // the class of each file of the first column, if the source has the field label
}

func newImageSource(ctx context.Context, columns []*column, o source.FileOptions) *imageSource {
	info := source.Info{Len: len(columns[0].images), SkipErrors: o.SkipsErrors(), Decoder: columns[0].options.JPEG.String()}
	info.Ranges, info.Gaps = map[string]sample.Range{}, map[string]func() sample.Gaps{}
	for _, c := range columns {
		info.Fields, info.Remote = append(info.Fields, c.field), info.Remote || c.files.IsRemote()
		info.Gaps[c.field.Name] = func() sample.Gaps { return c.findGaps(ctx) }
		if c.colours != nil {
			info.Ranges[c.field.Name] = sample.Range{High: float64(len(c.colours.classes) - 1), Basis: sample.Bounds}
		}
	}
	return &imageSource{info: info, columns: columns}
}

func (s *imageSource) Info() source.Info { return s.info }

// Name returns the path of a sample's file, relative to the folder that the spec names. It uses the field "image", or
// else the first field. A page is named like a.tif#3, or by its number alone if the field is a single file.
func (s *imageSource) Name(index int) string {
	c := s.namingColumn()
	switch image := c.images[index]; {
	case image.whole:
		return source.AsUTF8(c.files.Listing.Files[image.file])
	case c.files.Listing.IsOneFile():
		return strconv.Itoa(index)
	default:
		return source.AsUTF8(c.files.Listing.Files[image.file]) + "#" + strconv.Itoa(image.number)
	}
}

func (s *imageSource) Fetch(_ context.Context, p *storage.Prefetcher, index int, wanted []bool) {
	for i, c := range s.columns {
		if wanted == nil || wanted[i] {
			p.Add(c.files.Listing.Path(c.images[index].file), 0, math.MaxInt64)
		}
	}
}

func (s *imageSource) NewReader(ctx context.Context) (source.Reader, error) {
	r := &imageReader{ctx: ctx, source: s}
	for _, c := range s.columns {
		r.decoders = append(r.decoders, c.newDecoder())
	}
	return r, nil
}

type imageReader struct {
	ctx      context.Context
	source   *imageSource
	decoders []*columnDecoder
}

func (*imageReader) Close() error { return nil }

func (r *imageReader) Read(at source.Address, into *sample.Sample) error {
	for i, c := range r.source.columns {
		if into.Fields[i].Unwanted {
			continue
		}
		if err := r.readImage(i, c.images[at.Index], into); err != nil {
			return c.errorIn(c.images[at.Index], err)
		}
		if i > 0 && r.source.checksTurns && !into.Fields[0].Unwanted {
			r.checkTurn(i, at.Index, into)
		}
	}
	if r.source.labels != nil {
		label := into.Fields[len(r.source.columns)].Make(source.LabelType)
		tensor.View[int64](label.Data)[0] = r.source.labels[r.source.columns[0].images[at.Index].file]
	}
	return nil
}

func (r *imageReader) readImage(field int, image storedImage, into *sample.Sample) error {
	c, buffer, start := r.source.columns[field], &into.Fields[field], time.Now()
	return source.WithImageFile(r.ctx, c.files.Listing.Path(image.file), func(f raster.File) error {
		into.NoteRead(start, 0)
		return r.decoders[field].decode(timedFile{f, into}, image, buffer)
	})
}

// checkTurn warns if EXIF has parted a field's image from the first field's.
func (r *imageReader) checkTurn(field, index int, s *sample.Sample) {
	first := view{r.decoders[0].picture.Header().Orientation, s.Fields[0].Shape}
	if align(first, view{r.decoders[field].picture.Header().Orientation, s.Fields[field].Shape}) == parted {
		s.Warn(warning.TurnedImage, "", describePair(parted, r.source.columns[0], r.source.columns[field], index, first.turn))
	}
}

// timedFile records in a sample how long each read takes.
type timedFile struct {
	raster.File
	sample *sample.Sample
}

func (f timedFile) ReadAt(p []byte, offset int64) (int, error) {
	defer f.sample.NoteRead(time.Now(), len(p))
	return f.File.ReadAt(p, offset)
}
