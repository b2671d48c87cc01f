package volumes

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/regrid"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// volumeSource reads each volume from its file when it is asked for.
type volumeSource struct {
	info    source.Info
	columns []*column
	spacing []float64 // nil to keep each file's own
}

func (s *volumeSource) Info() source.Info { return s.info }

// Name gives a sample's file in the field "image", or else in the first field.
func (s *volumeSource) Name(index int) string {
	return source.AsUTF8(s.columns[max(sample.Index(s.info.Fields, "image"), 0)].files.Listing.Files[index])
}

func (s *volumeSource) Fetch(_ context.Context, p *storage.Prefetcher, index int, wanted []bool) {
	for i, c := range s.columns {
		if wanted == nil || wanted[i] {
			p.Add(c.files.Listing.Path(index), 0, math.MaxInt64)
		}
	}
}

func (s *volumeSource) NewReader(ctx context.Context) (source.Reader, error) {
	return &reader{ctx: ctx, source: s, decoder: newDecoder()}, nil
}

type reader struct {
	ctx               context.Context
	source            *volumeSource
	decoder           *decoder
	stored, converted sample.Buffer // for values that are not yet the field's
	shapes            sample.Shapes
}

func (*reader) Close() error { return nil }

func (r *reader) Read(at source.Address, into *sample.Sample) error {
	for _, c := range r.source.columns { // A sample is skipped as a whole, whichever of its fields are wanted.
		if err := c.headers[at.Index].err; err != nil {
			return err
		}
	}
	for i, c := range r.source.columns {
		if into.Fields[i].Unwanted {
			continue
		}
		start, path := time.Now(), c.files.Listing.Path(at.Index)
		if err := source.WithImageFile(r.ctx, path, func(f raster.File) error {
			into.NoteRead(start, 0)
			return r.readField(f, at.Index, i, &into.Fields[i])
		}); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// readField decodes, converts and resamples, as far as each is needed. The last of them writes into the sample.
func (r *reader) readField(f raster.File, index, field int, into *sample.Buffer) error {
	c, dtype := r.source.columns[field], r.source.info.Fields[field].Type.DType
	known, placement := c.headers[index].stored, r.source.Placement(index, field)
	result := tensor.Type{DType: dtype, Shape: r.shapes.Keep(append(placement.Size[:], known.Shape.Last()))}
	if err := source.CheckSampleSize(result); err != nil {
		return err
	}
	stored, converted := &r.stored, &r.converted
	if placement.Unchanged() {
		converted = into
	}
	if known.DType == dtype {
		stored = converted
	}
	h, err := r.decoder.read(f, stored.Make)
	if err != nil {
		return err
	}
	if !h.stored.Equal(known) {
		return fmt.Errorf("it was %v when the run began, and is %v now", known, h.stored)
	}
	if stored != converted {
		if err := convert(converted.Make(tensor.Type{DType: dtype, Shape: known.Shape}), stored.Tensor); err != nil {
			return err
		}
	}
	if converted != into {
		regrid.NewSampler(converted.Tensor, regrid.Stretch(placement.Size, [3]int(known.Shape)), placement.Size, !c.holdsClasses()).Fill(into.Make(result))
	}
	return nil
}

// convert refuses to make class numbers of values that are not.
func convert(dst, src tensor.Tensor) error {
	for z := 0; !dst.DType.IsFloat() && z < src.Shape[0]; z++ {
		values := tensor.View[float64](src.Row(z).As(tensor.Float64).Data)
		if at := slices.IndexFunc(values, func(v float64) bool { return !sample.Holds(dst.DType, v) }); at >= 0 {
			return fmt.Errorf("it holds %v, which is no class number; save it with whole numbers, as the field's other files are", values[at])
		}
	}
	sample.Convert(dst.Data, dst.DType, src.Data, src.DType)
	return nil
}
