package op

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

// plane is an image for the plain definitions below.
type plane struct {
	height, width, channels int
	values                  []float32
}

func planeOf(t tensor.Tensor) plane { return plane{t.Shape[0], t.Shape[1], t.Shape[2], floats(t)} }

// at repeats the edge for a position outside the image.
func (p plane) at(y, x, c int) float64 {
	y, x = min(max(y, 0), p.height-1), min(max(x, 0), p.width-1)
	return float64(p.values[(y*p.width+x)*p.channels+c])
}

// average weights the pixels around a position with a triangle of the given radius along each axis.
func (p plane) average(y, x, radiusY, radiusX float64, c int) float64 {
	var sum, total float64
	for i := max(int(y-radiusY), 0); i < min(int(y+radiusY)+1, p.height); i++ {
		for j := max(int(x-radiusX), 0); j < min(int(x+radiusX)+1, p.width); j++ {
			weight := max(1-math.Abs(float64(i)-y)/radiusY, 0) * max(1-math.Abs(float64(j)-x)/radiusX, 0)
			sum, total = sum+weight*p.at(i, j, c), total+weight
		}
	}
	return sum / total
}

func (p plane) bilinear(y, x float64, c int) float64 { return p.average(y, x, 1, 1, c) }

// bicubic weights the pixels around a position with Keys's kernel, stretched along each axis.
func (p plane) bicubic(y, x, stretchY, stretchX float64, c int) float64 {
	keys := func(d float64) float64 {
		const a = -0.5
		if d = math.Abs(d); d <= 1 {
			return (a+2)*d*d*d - (a+3)*d*d + 1
		}
		d = min(d, 2)
		return a*d*d*d - 5*a*d*d + 8*a*d - 4*a
	}
	var sum, total float64
	for i := range p.height {
		for j, down := 0, keys((float64(i)-y)/stretchY); j < p.width && down != 0; j++ {
			weight := down * keys((float64(j)-x)/stretchX)
			sum, total = sum+weight*p.at(i, j, c), total+weight
		}
	}
	return sum / total
}

// center is the position in an axis of from pixels of the centre of pixel i of to.
func center(i, from, to int) float64 { return (float64(i)+0.5)*float64(from)/float64(to) - 0.5 }

// Each op runs on every numeric type, and on an image of several runs whose width suits no vector.
func TestOpsAgreeWithTheirPlainDefinitions(t *testing.T) {
	const height, width, same = 37, 53, tensor.Invalid // same stands for the input's dtype.
	in := planeOf(noise(tensor.Uint8, height, width, 3))
	var means, variances [3]float64
	for i, v := range in.values {
		means[i%3] += float64(v) / (height * width)
	}
	for i, v := range in.values {
		variances[i%3] += (float64(v) - means[i%3]) * (float64(v) - means[i%3]) / (height * width)
	}
	indicator := map[bool]float64{true: 1}
	for _, c := range []struct {
		op    string
		dtype tensor.DType
		shape []int
		want  func(y, x, c int) float64
	}{
		{"identity", same, []int{height, width, 3}, in.at},
		{"delay: 0s", same, []int{height, width, 3}, in.at},
		{"cast: int16", tensor.Int16, []int{height, width, 3}, in.at},
		{"reshape: [53, -1, 3]", same, []int{width, height, 3}, func(y, x, c int) float64 { return float64(in.values[(y*height+x)*3+c]) }},
		{"clip: {min: 20, max: 90}", same, []int{height, width, 3}, func(y, x, c int) float64 { return min(max(in.at(y, x, c), 20), 90) }},
		{"rescale: {scale: 0.5, offset: -3}", tensor.Float32, []int{height, width, 3}, func(y, x, c int) float64 { return in.at(y, x, c)/2 - 3 }},
		{"normalize: {mean: [1, 2, 3], std: [2, 4, 6]}", tensor.Float32, []int{height, width, 3}, func(y, x, c int) float64 {
			return (in.at(y, x, c) - float64(c+1)) / float64(2*c+2)
		}},
		{"slice: {start: 2, stop: -3}", same, []int{height - 5, width, 3}, func(y, x, c int) float64 { return in.at(y+2, x, c) }},
		{"slice: {start: -7, stop: 99, axis: 1}", same, []int{height, 7, 3}, func(y, x, c int) float64 { return in.at(y, width-7+x, c) }},
		{"slice: {start: 1, axis: -1}", same, []int{height, width, 2}, func(y, x, c int) float64 { return in.at(y, x, c+1) }},
		{"standardize", tensor.Float32, []int{height, width, 3}, func(y, x, c int) float64 { return (in.at(y, x, c) - means[c]) / math.Sqrt(variances[c]) }},
		{"clip: {min: 63, max: 65}, remap: {values: {63: 64, 64: -1, 65: 63, 319: 5}}", tensor.Int32, []int{height, width, 3}, func(y, x, c int) float64 {
			return []float64{64, -1, 63}[int(min(max(in.at(y, x, c), 63), 65))-63]
		}},
		{"threshold: 64", tensor.Int32, []int{height, width, 3}, func(y, x, c int) float64 { return indicator[in.at(y, x, c) >= 64] }},
		{"reshape: [37, -1], one_hot: 5", tensor.Float32, []int{height, 3 * width, 5}, func(y, x, c int) float64 {
			return indicator[in.at(y, x/3, x%3) == float64(c)]
		}},
		{"argmax", tensor.Int32, []int{height, width}, func(y, x, _ int) float64 {
			scores := []float64{in.at(y, x, 0), in.at(y, x, 1), in.at(y, x, 2)}
			return float64(slices.Index(scores, slices.Max(scores)))
		}},
		{"expr: sqrt(x) + 1", tensor.Float32, []int{height, width, 3}, func(y, x, c int) float64 { return math.Sqrt(in.at(y, x, c)) + 1 }},
		{"crop_or_pad: {size: [42, 50], fill: 7}", same, []int{42, 50, 3}, func(y, x, c int) float64 {
			if y < 2 || y >= 2+height {
				return 7
			}
			return in.at(y-2, x+1, c)
		}},
		{"resize: [64, 20]", tensor.Float32, []int{64, 20, 3}, func(y, x, c int) float64 {
			return in.bilinear(center(y, height, 64), center(x, width, 20), c)
		}},
		{"resize: {size: [64, 20], method: nearest}", same, []int{64, 20, 3}, func(y, x, c int) float64 {
			return in.at(int(center(y, height, 64)+0.5), int(center(x, width, 20)+0.5), c)
		}},
		{"resize: {size: [10, 70], antialias: true}", tensor.Float32, []int{10, 70, 3}, func(y, x, c int) float64 {
			return in.average(center(y, height, 10), center(x, width, 70), height/10.0, 1, c)
		}},
		{"resize: {size: [50, 21], method: bicubic}", tensor.Float32, []int{50, 21, 3}, func(y, x, c int) float64 {
			return in.bicubic(math.Round(center(y, height, 50)*1024)/1024, math.Round(center(x, width, 21)*1024)/1024, 1, 1, c)
		}},
		{"resize: {size: [10, 70], method: bicubic, antialias: true}", tensor.Float32, []int{10, 70, 3}, func(y, x, c int) float64 {
			return in.bicubic(center(y, height, 10), center(x, width, 70), height/10.0, 1, c)
		}},
		{"cast: float32, random_contrast: {lower: 0.5, upper: 0.5}", tensor.Float32, []int{height, width, 3}, func(y, x, c int) float64 {
			return (in.at(y, x, c) + means[c]) / 2
		}},
	} {
		var want []float32
		size := append(slices.Clone(c.shape), 1)
		for i := range size[0] * size[1] * size[2] {
			want = append(want, float32(c.want(i/size[2]/size[1], i/size[2]%size[1], i%size[2])))
		}
		for _, dtype := range []tensor.DType{
			tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Float16, tensor.Float32, tensor.Float64,
		} {
			got, wantType := apply(t, c.op, noise(dtype, height, width, 3), 1)[0], tensor.Type{DType: cmp.Or(c.dtype, dtype), Shape: c.shape}
			if !got.Equal(wantType) {
				t.Errorf("%s of %v gives %v, want %v", c.op, dtype, got.Type, wantType)
			} else if !near(floats(got), want, 1e-3) { // Positions are computed in float32, and values reach 127.
				t.Errorf("%s of %v gives other values than its definition", c.op, dtype)
			}
		}
	}
}

func TestOpsOnWorkedExamples(t *testing.T) {
	type f = []float32
	grid, signed := tensor.Of([]uint8{1, 2, 3, 4, 5, 6}, 2, 3), tensor.Of(f{-1.7, 0.5, 2.9, 300}, 4)
	for _, c := range []struct {
		ops   string
		in    tensor.Tensor
		typed string
		want  f
	}{
		{"identity, delay: 0s", grid, "uint8 [2, 3]", f{1, 2, 3, 4, 5, 6}},
		{"cast: int32", signed, "int32 [4]", f{-1, 0, 2, 300}},
		{"cast: uint8", signed, "uint8 [4]", f{0, 0, 2, 255}},
		{"reshape: [-1, 2, 1]", grid, "uint8 [3, 2, 1]", f{1, 2, 3, 4, 5, 6}},
		{"clip: {min: 0, max: 1}", signed, "float32 [4]", f{0, 0.5, 1, 1}},
		{"clip: {min: 1.5, max: 999}", grid, "uint8 [2, 3]", f{2, 2, 3, 4, 5, 6}},
		{"cast: int16, clip: {max: 1}", signed, "int16 [4]", f{-1, 0, 1, 1}},
		{"rescale: {scale: 2, offset: -1}", grid, "float32 [2, 3]", f{1, 3, 5, 7, 9, 11}},
		{"normalize: {mean: [1, 2, 3], std: 2}", grid, "float32 [2, 3]", f{0, 0, 0, 1.5, 1.5, 1.5}},
		{"standardize", tensor.Of([]float64{1e12, 0.1, 1e12 + 2, 0.1}, 2, 2), "float32 [2, 2]", f{-1, 0, 1, 0}},
		{"standardize", tensor.Of([]uint8{3, 7}, 2), "float32 [2]", f{-1, 1}},
		{"remap: {values: {9007199254740992: 1, 9007199254740993: 2}}", tensor.Of([]int64{1<<53 + 1, 1 << 53}, 2), "int32 [2]", f{2, 1}},
		{"remap: {values: {-1: 4}}", tensor.Of(f{-1}), "int32 []", f{4}},
		{"threshold: 0.5", signed, "int32 [4]", f{0, 1, 1, 1}},
		{"threshold: 16777217", tensor.Of([]int64{16777216, 16777217}, 2), "int32 [2]", f{0, 1}},
		{"one_hot: 3", tensor.Of([]int64{2, 7}, 2, 1), "float32 [2, 3]", f{0, 0, 1, 0, 0, 0}},
		{"one_hot: 2", tensor.Of([]uint8{1}), "float32 [2]", f{0, 1}},
		{"argmax", tensor.Of(f{1, 5, 5, 9, 0, 0}, 2, 3), "int32 [2]", f{1, 0}},
		{"expr: 'sum(x, 1) / max(x)'", grid, "float32 [2]", f{1, 2.5}},
		{"crop_or_pad: {size: [3, 2], fill: 9}", grid, "uint8 [3, 2]", f{1, 2, 4, 5, 9, 9}},
		{"crop_or_pad: {size: [1, 6], fill: {x: 7}}", grid, "uint8 [1, 6]", f{7, 1, 2, 3, 7, 7}},
		{"resize: [1, 6]", grid, "float32 [1, 6]", f{2.5, 2.75, 3.25, 3.75, 4.25, 4.5}},
		{"resize: {size: [3, 2], method: nearest}", grid, "uint8 [3, 2]", f{1, 3, 4, 6, 4, 6}},
		{"resize: {size: 1, keep_aspect: true}", grid, "float32 [1, 2]", f{2.75, 4.25}},
		{"resize: [1, 2]", tensor.Of(f{0, 0, 0, 7}, 1, 4), "float32 [1, 2]", f{0, 3.5}},
		{"resize: {size: [1, 2], antialias: true}", tensor.Of(f{0, 0, 7, 0}, 1, 4), "float32 [1, 2]", f{1, 3}},
		{"resize: {size: [2, 1], antialias: true}", tensor.Of(f{0, 0, 7, 0}, 4, 1), "float32 [2, 1]", f{1, 3}},
		{"random_rotate: 0, random_elastic: 0, random_zoom: 0", grid, "float32 [2, 3]", f{1, 2, 3, 4, 5, 6}},
		{"random_resized_crop: {size: [2, 1], scale: [1, 1], ratio: [1/2, 1/2]}", grid, "float32 [2, 1]", f{2, 5}},
		{"random_contrast: {lower: 2, upper: 2}", tensor.Of(f{1, 10, 3, 30}, 1, 2, 2), "float32 [1, 2, 2]", f{0, 0, 4, 40}},
		{"random_gamma: {lower: 0.5, upper: 0.5}", tensor.Of([]uint8{0, 1, 64, 255}, 4), "uint8 [4]", f{0, 16, 128, 255}},
		{"random_gamma: {lower: 2, upper: 2}", tensor.Of([]uint16{0, 32768, 65535}, 3), "uint16 [3]", f{0, 16384, 65535}},
		{"random_gamma: {lower: 2, upper: 2}", tensor.Of(f{-0.5, 0, 0.3, 1.5}, 4), "float32 [4]", f{-0.25, 0, 0.09, 2.25}},
		{"random_blur: {lower: 0, upper: 0}, random_noise: 0", grid, "uint8 [2, 3]", f{1, 2, 3, 4, 5, 6}},
		{"random_contrast: {lower: 2, upper: 2}", grid, "uint8 [2, 3]", f{0, 1, 3, 5, 7, 9}},
	} {
		if got := apply(t, c.ops, c.in, 1)[0]; got.String() != c.typed || !near(floats(got), c.want, 1e-6) {
			t.Errorf("%s: got %v %v, want %s %v", c.ops, got.Type, floats(got), c.typed, c.want)
		}
	}
}
