package sheet

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Section is where three orthogonal slices cut a volume: a voxel's place along the depth, the height and the width.
type Section [3]int

// SectionThrough chooses the slices that hold most of a mask's foreground. The mask, which may have no data, is centred
// in a volume of the given size.
func SectionThrough(mask tensor.Tensor, size tensor.Shape) (s Section) {
	for axis := range s {
		s[axis] = size[axis] / 2
	}
	if mask.Data == nil {
		return s
	}
	counts := [3][]int{make([]int, mask.Shape[0]), make([]int, mask.Shape[1]), make([]int, mask.Shape[2])}
	for z := range mask.Shape[0] {
		plane := newPlane(mask.Row(z))
		for i := range plane.height * plane.width {
			if y, x := i/plane.width, i%plane.width; classOf(plane.pixel(y, x)) != 0 {
				counts[0][z]++
				counts[1][y]++
				counts[2][x]++
			}
		}
	}
	for axis, own := range counts {
		if most := slices.Max(own); most > 0 {
			s[axis] = min(max(slices.Index(own, most)+(size[axis]-len(own))/2, 0), size[axis]-1)
		}
	}
	return s
}

// sliceGap is the pixels between two slices.
const sliceGap = 2

// Slices lays the axial, the coronal and the sagittal slice side by side, as one float32 image. Height and depth run
// upwards, as they do in a viewer of scans. The volume is centred in one of the given size, and NaN is what lies outside it.
func (s Section) Slices(volume tensor.Tensor, size tensor.Shape) tensor.Tensor {
	channels, height := volume.Shape[3:].Size(), max(size[0], size[1])
	strip := tensor.New(volume.DType, height, 2*size[2]+size[1]+2*sliceGap, channels)
	voxel, left, seen := channels*volume.DType.Size(), 0, make([]bool, strip.Shape[:2].Size())
	for _, axes := range [][2]int{{1, 2}, {0, 2}, {0, 1}} {
		at, bottom := s, (height+size[axes[0]])/2-1
		for at[axes[0]] = 0; at[axes[0]] < size[axes[0]]; at[axes[0]]++ {
			for at[axes[1]] = 0; at[axes[1]] < size[axes[1]]; at[axes[1]]++ {
				if from, inside := at.index(volume.Shape, size); inside {
					to := (bottom-at[axes[0]])*strip.Shape[1] + left + at[axes[1]]
					copy(strip.Data[to*voxel:][:voxel], volume.Data[from*voxel:])
					seen[to] = true
				}
			}
		}
		left += size[axes[1]] + sliceGap
	}
	strip = strip.As(tensor.Float32)
	for i := range strip.Shape.Size() {
		if !seen[i/channels] {
			strip.Float32s()[i] = float32(math.NaN())
		}
	}
	return strip
}

// index gives the voxel's number in a volume that is centred in one of the given size.
func (s Section) index(volume, size tensor.Shape) (index int, inside bool) {
	for axis, at := range s {
		if at -= (size[axis] - volume[axis]) / 2; at < 0 || at >= volume[axis] {
			return 0, false
		}
		index = index*volume[axis] + at
	}
	return index, true
}

// sliced replaces a sample's volume, and the mask that it may have, by their slices. Any other sample stays as it is.
func (s Sample) sliced() Sample {
	volumes := slices.DeleteFunc(slices.Clone(s.Fields), func(f Field) bool { return len(f.Tensor.Shape) != 4 || f.Tensor.Shape.Size() == 0 })
	named := find(s.Fields, "image", "x")
	if len(volumes) == 0 || named >= 0 && isPlane(s.Fields[named]) {
		return s
	}
	scan := volumes[max(slices.IndexFunc(volumes, func(f Field) bool { return f.Name != "mask" && f.Name != "label" }), 0)]
	if at := find(volumes, "image", "x"); at >= 0 {
		scan = volumes[at]
	}
	var mask Field
	fields := slices.DeleteFunc(slices.Clone(s.Fields), func(f Field) bool { return len(f.Tensor.Shape) > 1 })
	if at := find(s.Fields, "mask", "label"); at >= 0 && s.Fields[at].Name != scan.Name && len(s.Fields[at].Tensor.Shape) >= 3 {
		mask = s.Fields[at]
	}
	section := SectionThrough(mask.Tensor, scan.Tensor.Shape)
	s.Fields, s.Slices = slices.Concat(fields, []Field{{"image", section.Slices(scan.Tensor, scan.Tensor.Shape)}}), true
	if mask.Tensor.Data != nil {
		s.Fields = append(s.Fields, Field{mask.Name, section.Slices(mask.Tensor, scan.Tensor.Shape)})
	}
	return s
}
