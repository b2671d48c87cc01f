package stages

import (
	"context"
	"fmt"
	"image"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

func testSources() schema.Registry[source.Options] {
	return schema.Registry[source.Options]{Kinds: []schema.Kind[source.Options]{
		{Name: "photos", New: func() source.Options { return new(photos) }},
		{Name: "sentences", New: func() source.Options { return new(sentences) }},
	}}
}

// photos stands for files: images of several sizes, which may be damaged, slow to read, or readable only in order.
type photos struct {
	Count   int           `spec:"count"`
	Damaged []int         `spec:"damaged"`
	Skip    bool          `spec:"skip"`
	Stream  bool          `spec:"stream"`
	Takes   time.Duration `spec:"takes"`
	Hasty   bool          `spec:"hasty"` // it takes the first image's size for that of all

	reads, pixels atomic.Int64 // of images
}

func (p *photos) Open(source.Env) source.Source {
	if p.Stream {
		return photoStream{p}
	}
	return p
}

func (p *photos) Info() source.Info {
	shape := tensor.Shape{tensor.Unknown, tensor.Unknown, 3}
	if p.Hasty {
		shape = tensor.Shape{8, 9, 3}
	}
	return source.Info{Len: p.Count, SkipErrors: p.Skip, Fields: []sample.Field{
		{Name: "image", Type: tensor.Type{DType: tensor.Uint8, Shape: shape}},
		{Name: "label", Type: tensor.Type{DType: tensor.Int32}},
	}}
}

func (p *photos) NewReader(context.Context) (source.Reader, error) { return p, nil }
func (*photos) Close() error                                       { return nil }
func (*photos) Name(index int) string                              { return fmt.Sprintf("%d.png", index) }

// Read labels every fourth sample 1, and the others 0.
func (p *photos) Read(at source.Address, into *sample.Sample) error {
	index := at.Index
	if p.Stream {
		index = int(at.Record[0])
	}
	tensor.View[int32](into.Fields[1].Make(tensor.Type{DType: tensor.Int32}).Data)[0] = int32(index % 4 / 3)
	if into.Fields[0].Unwanted {
		return nil
	}
	p.reads.Add(1)
	if slices.Contains(p.Damaged, index) {
		return fmt.Errorf("%s: %w", p.Name(index), io.EOF)
	}
	start := time.Now()
	time.Sleep(p.Takes)
	into.NoteRead(start, 0)
	height, width := 8+index%5, 9+index%3
	picture, window := into.Fields[0].Make(tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{height, width, 3}}), image.Rect(0, 0, width, height)
	if into.Fields[0].Window != nil {
		window = into.Fields[0].Window(picture.Type)
	}
	p.pixels.Add(int64(window.Dx() * window.Dy()))
	for i := range picture.Data {
		if image.Pt(i/3%width, i/3/width).In(window) {
			picture.Data[i] = byte(i*7 + index)
		}
	}
	return nil
}

type photoStream struct{ *photos }

func (s photoStream) Info() source.Info {
	info := s.photos.Info()
	info.Len = source.Unknown
	return info
}

func (s photoStream) Scan(context.Context, int) (source.Scanner, error) {
	return &photoScanner{photos: s.photos}, nil
}

type photoScanner struct {
	*photos
	next int
}

func (s *photoScanner) Next(buffer []byte) ([]byte, error) {
	if s.next == s.Count {
		return nil, io.EOF
	}
	s.next++
	return append(buffer, byte(s.next-1)), nil
}

func reads(d *Dataset) int { return int(d.plan.Source.(*photos).reads.Load()) }
