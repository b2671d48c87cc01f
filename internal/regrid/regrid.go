// Package regrid moves a volume [depth, height, width, channels] between grids whose axes are parallel: from a scan's
// own voxels to those that a model reads, and back. It is the counterpart of MONAI's Spacing and Invertd.
package regrid

import (
	"math"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/tensor"
)

// Axis gives the place on another grid of each voxel i of one, as (i + ½)·Scale + Shift − ½. Centres are whole numbers.
type Axis struct{ Scale, Shift float64 }

// Map is an Axis for the depth, the height and the width.
type Map [3]Axis

// Stretch maps a grid onto one that covers the same space.
func Stretch(from, to [3]int) (m Map) {
	for axis := range m {
		m[axis].Scale = float64(to[axis]) / float64(from[axis])
	}
	return m
}

// Placement says where the voxels of a sample's file lie among those of the field that was made from it.
type Placement struct {
	Grid nifti.Grid // of the file
	Map  Map        // from that to the field
	Size [3]int     // of the field
}

// Place is the Placement of a field that is a file's voxels as they are.
func Place(g nifti.Grid) Placement { return Placement{g, Stretch(g.Size(), g.Size()), g.Size()} }

// Resize follows the field as it is scaled to a size.
func (p *Placement) Resize(size [3]int) {
	for axis, by := range Stretch(p.Size, size) {
		p.Map[axis] = Axis{p.Map[axis].Scale * by.Scale, p.Map[axis].Shift * by.Scale}
	}
	p.Size = size
}

// Centre follows the field as it is cut or padded to a size, with the odd voxel at the end.
func (p *Placement) Centre(size [3]int) {
	for axis := range size {
		p.Map[axis].Shift -= float64((p.Size[axis] - size[axis]) / 2)
	}
	p.Size = size
}

// Unchanged reports whether the field has exactly the file's voxels.
func (p *Placement) Unchanged() bool {
	return p.Size == p.Grid.Size() && p.Map == Stretch(p.Size, p.Size)
}

// Covered gives the voxels of the file, along one axis, that lie within the field.
func (p *Placement) Covered(axis int) (from, to int) {
	a, length := p.Map[axis], p.Grid.Size()[axis]
	before := func(edge int) int { return min(max(int(math.Ceil((float64(edge)-a.Shift)/a.Scale-0.5)), 0), length) }
	return before(0), before(p.Size[axis])
}

// tap is the two voxels around a place, as elements from the start of their axis, and the share of the second.
type tap struct {
	low, high int
	share     float32
}

// Sampler reads a volume at the places that a Map gives for the voxels of another grid. Beyond its edges it repeats them.
type Sampler struct {
	volume tensor.Tensor
	taps   [3][]tap
	linear bool
}

// NewSampler makes a grid of the given size. With linear, the volume must be Float32. Otherwise each voxel takes its
// nearest neighbour's values.
func NewSampler(volume tensor.Tensor, m Map, size [3]int, linear bool) *Sampler {
	s := &Sampler{volume: volume, linear: linear}
	for axis, a := range m {
		last, stride := float64(volume.Shape[axis]-1), volume.Shape[axis+1:].Size()
		for i := range size[axis] {
			place := min(max((float64(i)+0.5)*a.Scale+a.Shift-0.5, 0), last)
			if !linear {
				place = math.Floor(place + 0.5)
			}
			low := math.Floor(place)
			s.taps[axis] = append(s.taps[axis], tap{int(low) * stride, int(math.Ceil(place)) * stride, float32(place - low)})
		}
	}
	return s
}

// Row fills dst with one row of the grid, in the volume's type.
func (s *Sampler) Row(dst []byte, z, y int) {
	plane, row, channels := s.taps[0][z], s.taps[1][y], s.volume.Shape[3:].Size()
	if size := s.volume.DType.Size(); !s.linear {
		for x, column := range s.taps[2] {
			copy(dst[x*channels*size:][:channels*size], s.volume.Data[(plane.low+row.low+column.low)*size:])
		}
		return
	}
	values, out := s.volume.Float32s(), tensor.View[float32](dst)
	rows := [4][]float32{values[plane.low+row.low:], values[plane.low+row.high:], values[plane.high+row.low:], values[plane.high+row.high:]}
	for x, column := range s.taps[2] {
		for c := range channels {
			along := func(row []float32) float32 { return column.blend(row[column.low+c], row[column.high+c]) }
			out[x*channels+c] = plane.blend(row.blend(along(rows[0]), along(rows[1])), row.blend(along(rows[2]), along(rows[3])))
		}
	}
}

func (t tap) blend(low, high float32) float32 {
	if t.share == 0 { // An infinity would otherwise become NaN.
		return low
	}
	return low + (high-low)*t.share
}

// Fill fills a whole volume.
func (s *Sampler) Fill(dst tensor.Tensor) {
	for z := range s.taps[0] {
		for y := range s.taps[1] {
			s.Row(dst.Row(z).Row(y).Data, z, y)
		}
	}
}
