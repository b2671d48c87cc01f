package synthetic

import (
	"errors"
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Fill gives the values of a generated field.
type Fill interface {
	check(dtype tensor.DType, samples int) error
	write(dst tensor.Tensor, index int, key random.Key)
	values(samples int) sample.Range
}

// Fills lists the kinds of Fill.
func Fills() schema.Registry[Fill] {
	return schema.Registry[Fill]{Noun: "fill", Kinds: []schema.Kind[Fill]{
		{Name: "zeros", Doc: "Every value is 0.", New: func() Fill { return &constant{value: 0} }},
		{Name: "ones", Doc: "Every value is 1.", New: func() Fill { return &constant{value: 1} }},
		{Name: "index", Doc: "Every value is the sample's number.", New: func() Fill { return new(indexFill) }},
		{Name: "uniform", Doc: "Random values, evenly spread.", New: func() Fill { return new(uniform) }},
		{Name: "normal", Doc: "Random values from a normal distribution.", New: func() Fill { return new(normal) }},
		{Name: "integers", Doc: "Random whole numbers.", New: func() Fill { return new(integers) }},
	}}
}

type constant struct{ value float64 }

func (*constant) check(tensor.DType, int) error { return nil }

func (c *constant) values(int) sample.Range { return exactly(c.value, c.value) }

func (c *constant) write(dst tensor.Tensor, _ int, _ random.Key) {
	sample.Fill(dst.Data, dst.DType, c.value)
}

type indexFill struct{}

func (*indexFill) check(dtype tensor.DType, samples int) error {
	return source.CheckHolds(dtype, samples-1)
}

func (*indexFill) values(samples int) sample.Range { return exactly(0, float64(samples-1)) }

func (*indexFill) write(dst tensor.Tensor, index int, _ random.Key) {
	sample.Fill(dst.Data, dst.DType, float64(index))
}

type uniform struct {
	Low  float64 `spec:"low" default:"0" doc:"The least value."`
	High float64 `spec:"high" default:"1" doc:"Values stay below this."`
}

func (u *uniform) check(tensor.DType, int) error {
	if u.Low >= u.High {
		return fmt.Errorf("uniform needs low below high, got %v and %v", u.Low, u.High)
	}
	return nil
}

// values stops just below High, as the draws do.
func (u *uniform) values(int) sample.Range {
	return exactly(u.Low, float64(math.Nextafter32(float32(u.High), float32(u.Low))))
}

func (u *uniform) write(dst tensor.Tensor, _ int, key random.Key) {
	draw(dst, func(i int) float64 { return u.Low + (u.High-u.Low)*float64(key.Float32(i)) })
}

type normal struct {
	Mean float64 `spec:"mean" default:"0" doc:"The values' mean."`
	Std  float64 `spec:"std" default:"1" min:"0" doc:"Their standard deviation."`
}

func (*normal) check(tensor.DType, int) error { return nil }

func (*normal) values(int) sample.Range { return sample.Range{} }

func (n *normal) write(dst tensor.Tensor, _ int, key random.Key) {
	draw(dst, func(i int) float64 { return n.Mean + n.Std*key.Normal(i) })
}

type integers struct {
	High int `spec:"high,required" doc:"Values stay below this."`
	Low  int `spec:"low" default:"0" doc:"The least value."`
}

func (n *integers) check(dtype tensor.DType, _ int) error {
	if n.Low >= n.High {
		return fmt.Errorf("integers needs low below high, got %d and %d", n.Low, n.High)
	}
	return errors.Join(source.CheckHolds(dtype, n.Low), source.CheckHolds(dtype, n.High-1))
}

func (n *integers) values(int) sample.Range { return exactly(float64(n.Low), float64(n.High-1)) }

func (n *integers) write(dst tensor.Tensor, _ int, key random.Key) {
	low, span := float64(n.Low), float64(n.High)-float64(n.Low)
	draw(dst, func(i int) float64 { return low + math.Floor(span*key.Float64(i)) })
}

func exactly(low, high float64) sample.Range {
	return sample.Range{Low: low, High: high, Basis: sample.Exact}
}

// draw sets element i of dst to value(i).
func draw(dst tensor.Tensor, value func(i int) float64) {
	var block [256]float64
	for at, size := 0, dst.Shape.Size(); at < size; at += len(block) {
		values := block[:min(len(block), size-at)]
		for i := range values {
			values[i] = value(at + i)
		}
		sample.Convert(dst.Data[at*dst.DType.Size():], dst.DType, tensor.Bytes(values), tensor.Float64)
	}
}
