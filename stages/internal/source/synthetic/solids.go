package synthetic

import (
	"context"
	"math"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// solids draws a ball and a box in each volume. The ball is the brighter, but the noise is larger than the difference, so
// a model has to look at a voxel's neighbours. It needs no state for reading, so it is its own reader.
type solids struct {
	info source.Info
	size [3]int
	key  random.Key
}

func openSolids(env source.Env, count int, size [3]int) source.Source {
	t := tensor.Type{DType: tensor.Uint8, Shape: append(size[:], 1)}
	if err := source.CheckSampleSize(t); err != nil {
		env.Faults.Errorf(env.Place, "%v", err)
		return nil
	}
	fields := []sample.Field{{Name: "image", Type: t}, {Name: "mask", Type: t}}
	return &solids{source.Info{Len: count, Fields: fields, Classes: []string{"background", "ball", "box"}}, size, env.Key}
}

func (s *solids) Info() source.Info                                { return s.info }
func (s *solids) NewReader(context.Context) (source.Reader, error) { return s, nil }
func (s *solids) Close() error                                     { return nil }

func (s *solids) Read(at source.Address, into *sample.Sample) error {
	key := s.key.With(at.Index)
	image, mask := into.Fields[0].Make(s.info.Fields[0].Type).Data, into.Fields[1].Make(s.info.Fields[1].Type).Data
	clear(mask)
	s.draw(mask, 2, key.With(2), func(z, y, x float64) float64 { return max(math.Abs(z), math.Abs(y), math.Abs(x)) / 0.8 })
	s.draw(mask, 1, key.With(1), func(z, y, x float64) float64 { return z*z + y*y + x*x })
	noise := key.With(0)
	for i, class := range mask {
		image[i] = [...]byte{20, 120, 70}[class] + byte(noise.Uint64(i))>>1
	}
	return nil
}

// draw marks the voxels at which a norm is at most 1, around a random centre and on a random scale.
func (s *solids) draw(mask []byte, class byte, key random.Key, norm func(z, y, x float64) float64) {
	radius := float64(min(s.size[0], s.size[1])) * (0.17 + 0.1*key.Float64(3))
	var centre [3]float64
	for axis, length := range s.size {
		centre[axis] = radius + (float64(length)-2*radius)*key.Float64(axis)
	}
	from := func(axis, i int) float64 { return (float64(i) + 0.5 - centre[axis]) / radius }
	for i := range mask {
		if norm(from(0, i/s.size[2]/s.size[1]), from(1, i/s.size[2]%s.size[1]), from(2, i%s.size[2])) <= 1 {
			mask[i] = class
		}
	}
}
