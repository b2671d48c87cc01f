package op

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

func TestRandomOpsReachEachOfTheirOutcomes(t *testing.T) {
	for ops, want := range map[string][]string{
		"random_flip": {"[1 2 3 4 5 6]", "[3 2 1 6 5 4]"},
		"random_flip: {horizontal: false, vertical: true}": {"[1 2 3 4 5 6]", "[4 5 6 1 2 3]"},
		"random_flip: {vertical: true}":                    {"[1 2 3 4 5 6]", "[3 2 1 6 5 4]", "[4 5 6 1 2 3]", "[6 5 4 3 2 1]"},
		"random_rot90":                                     {"[1 2 3 4 5 6]", "[3 6 2 5 1 4]", "[4 1 5 2 6 3]", "[6 5 4 3 2 1]"},
		"random_crop: [1, 2]":                              {"[1 2]", "[2 3]", "[4 5]", "[5 6]"},
		"random_crop: {size: [2, 4], padding: [0, 1]}":     {"[0 1 2 3 0 4 5 6]", "[1 2 3 0 4 5 6 0]"},
		"random_zoom: {margin: 0.4, nearest: x}":           {"[1 2 2 4 5 5]", "[1 2 3 4 5 6]", "[2 2 2 5 5 5]", "[2 3 3 5 6 6]"},
	} {
		var got []string
		for _, out := range apply(t, ops, tensor.Of([]uint8{1, 2, 3, 4, 5, 6}, 2, 3), 60) {
			got = append(got, fmt.Sprint(floats(out)))
		}
		if slices.Sort(got); !slices.Equal(slices.Compact(slices.Clone(got)), want) {
			t.Errorf("%s gives %v, want %v", ops, slices.Compact(got), want)
		}
	}
}

func TestRandomBrightnessShiftsAllValuesAlike(t *testing.T) {
	for _, c := range []struct {
		in   tensor.Tensor
		most float32
	}{{tensor.Of([]float32{0, 1}, 2), 0.2}, {tensor.Of([]uint8{100, 101}, 2), 51}} {
		var shifts []float32
		for _, out := range apply(t, "random_brightness: 0.2", c.in, 200) {
			got := floats(out)
			if shifts = append(shifts, (got[0]-floats(c.in)[0])/c.most); out.DType != c.in.DType || !near(got[1:], []float32{got[0] + 1}, 1e-6) {
				t.Fatalf("got %v %v", out.Type, got)
			}
		}
		if low, high := slices.Min(shifts), slices.Max(shifts); low < -1 || low > -0.9 || high < 0.9 || high > 1 {
			t.Errorf("the shifts of %v span %v to %v of the most", c.in.DType, low, high)
		}
	}
}

// places is an image whose two channels hold each pixel's row and column, counted from the centre.
func places(size int) tensor.Tensor {
	var values []float32
	for i := range size * size {
		values = append(values, float32(i/size-size/2), float32(i%size-size/2))
	}
	return tensor.Of(values, size, size, 2)
}

func TestRandomRotateTurnsAboutTheCentreWithinItsAngle(t *testing.T) {
	var angles []float64
	for _, out := range apply(t, "random_rotate: {degrees: 30, fill: 99}", places(21), 100) {
		right := out.Row(10).Row(15).Float32s()
		angle := math.Atan2(float64(right[0]), float64(right[1])) * 180 / math.Pi
		angles = append(angles, angle)
		if radius := math.Hypot(float64(right[0]), float64(right[1])); math.Abs(radius-5) > 1e-4 || math.Abs(angle) > 10 && out.Float32s()[0] != 99 {
			t.Fatalf("at %v degrees, a point 5 from the centre moved to %v, and the corner holds %v", angle, radius, out.Float32s()[0])
		}
	}
	if low, high := slices.Min(angles), slices.Max(angles); low < -30 || low > -25 || high < 25 || high > 30 {
		t.Errorf("the angles span %v to %v", low, high)
	}
}

func TestRandomElasticShiftsGridPointsBySigmaAndSmoothly(t *testing.T) {
	var squares float64
	for _, out := range apply(t, "random_elastic: 2", places(41), 200) {
		centre, next := out.Row(20).Row(20).Float32s(), out.Row(20).Row(21).Float32s()
		if squares += float64(centre[0]*centre[0] + centre[1]*centre[1]); !near(next, []float32{centre[0], centre[1] + 1}, 0.4) {
			t.Fatalf("neighbours come from %v and %v", centre, next)
		}
	}
	if sigma := math.Sqrt(squares / 400); sigma < 1.8 || sigma > 2.2 {
		t.Errorf("the shifts' deviation is %v", sigma)
	}
}

func TestRandomResizedCropKeepsToItsRanges(t *testing.T) {
	for _, out := range apply(t, "random_resized_crop: {size: 99, scale: [0.2, 0.5], nearest: x}", places(61), 100) {
		first, last := out.Float32s(), out.Row(98).Row(98).Float32s()
		h, w := last[0]-first[0]+1, last[1]-first[1]+1
		if share := h * w / (61 * 61); share < 0.19 || share > 0.52 || w/h < 0.72 || w/h > 1.39 {
			t.Fatalf("it cut %v by %v", h, w)
		}
	}
}

func TestMaskKeepsItsClassesAndStaysAligned(t *testing.T) {
	mask := tensor.New(tensor.Uint8, 40, 40)
	for i := range mask.Data {
		if y, x := i/40, i%40; y > 5 && y < 22 && x > 12 && x < 36 {
			mask.Data[i] = 7
		}
	}
	for _, op := range []string{
		"random_rotate: {degrees: 90,", "random_elastic: {sigma: 3,", "random_zoom: {margin: 0.3,", "random_resized_crop: {size: 33,",
		"random_crop: {size: 30, padding: 4,", "random_flip: {vertical: true,", "random_rot90: {",
	} {
		chain := mustCompile(t, op+" field: [image, mask]}", field("image", mask), field("mask", mask))
		for _, out := range run(t, chain, false, 20, mask, mask) {
			image := floats(out[0])
			for i, class := range out[1].Data {
				// The nearest of four pixels has at least a quarter of the weight.
				if out[1].DType != tensor.Uint8 || class != 0 && class != 7 || !near(image[i:i+1], []float32{float32(class)}, 7*0.7501) {
					t.Fatalf("%s: pixel %d is %v in the image and %v in the mask", op, i, image[i], class)
				}
			}
		}
	}
}

// A second field tells where each pixel came from, so the reference needs no knowledge of an op's random numbers.
func TestGeometricOpsInterpolateBilinearlyWhereTheySample(t *testing.T) {
	const size = 45
	image, inside := noise(tensor.Float32, size, size, 3), tensor.New(tensor.Float32, size, size)
	sample.Fill(inside.Data, tensor.Float32, 1)
	for _, op := range []string{
		"random_flip: {vertical: true,", "random_rot90: {", "random_crop: {size: [30, 40], padding: 3,", "random_zoom: {margin: 0.3,",
		"random_resized_crop: {size: [20, 70],", "random_rotate: {degrees: 180,", "random_elastic: {sigma: 3,",
	} {
		chain := mustCompile(t, op+" field: [x, places, inside]}", field("x", image), field("places", places(size)), field("inside", inside))
		checked, source := 0, planeOf(image)
		for _, out := range run(t, chain, false, 5, image, places(size), inside) {
			got, from := floats(out[0]), floats(out[1])
			for i, share := range floats(out[2]) {
				if share != 1 { // Some of this pixel is fill.
					continue
				}
				checked++
				for c := range 3 {
					want := source.bilinear(float64(from[2*i]+size/2), float64(from[2*i+1]+size/2), c)
					if math.Abs(float64(got[3*i+c])-want) > 0.01 {
						t.Fatalf("%s: pixel %d is %v, want %v", op, i, got[3*i+c], want)
					}
				}
			}
		}
		if checked < 4000 {
			t.Errorf("%s: only %d pixels come from inside the image", op, checked)
		}
	}
}

func TestRandomNoiseIsGaussianAndIndependent(t *testing.T) {
	for _, c := range []struct {
		dtype      tensor.DType
		value, std float64
	}{{tensor.Float32, 0.5, 0.1}, {tensor.Uint8, 128, 25.5}, {tensor.Uint16, 30000, 6553.5}} {
		in := tensor.New(c.dtype, 100, 100, 3)
		sample.Fill(in.Data, c.dtype, c.value)
		out := apply(t, "random_noise: 0.1", in, 2)
		first, second := floats(out[0]), floats(out[1])
		z := func(v float32) float64 { return (float64(v) - c.value) / c.std }
		var mean, variance, kurtosis, nextValue, nextRun, nextSample float64
		for i, v := range first {
			n, z0 := float64(len(first)), z(v)
			mean, variance, kurtosis = mean+z0/n, variance+z0*z0/n, kurtosis+z0*z0*z0*z0/n
			nextValue += z0 * z(first[(i+1)%len(first)]) / n
			nextRun += z0 * z(first[(i+runLength)%len(first)]) / n
			nextSample += z0 * z(second[i]) / n
		}
		// The standard errors are 0.008 for the variance, 0.06 for the kurtosis, and 0.006 for the others.
		got := []float32{float32(mean), float32(variance), float32(kurtosis / 7), float32(nextValue), float32(nextRun), float32(nextSample)}
		if out[0].DType != c.dtype || !near(got, []float32{0, 1, 3.0 / 7, 0, 0, 0}, 0.03) {
			t.Errorf("%v gives %v, with the moments and correlations %v", c.dtype, out[0].DType, got)
		}
	}
}

func TestRandomGammaDrawsOneExponentWithinItsRange(t *testing.T) {
	var exponents []float64
	for _, out := range apply(t, "random_gamma: {lower: 0.5, upper: 2}", tensor.Of([]float32{0.5, 0.25}, 2), 200) {
		got := floats(out)
		if exponents = append(exponents, -math.Log2(float64(got[0]))); !near(got[1:], []float32{got[0] * got[0]}, 1e-6) {
			t.Fatalf("0.5 and 0.25 became %v", got)
		}
	}
	if low, high := slices.Min(exponents), slices.Max(exponents); low < 0.5 || low > 0.55 || high < 1.95 || high > 2 {
		t.Errorf("the exponents span %v to %v", low, high)
	}
}

func TestRandomBlurIsAGaussianOnAMirroredImage(t *testing.T) {
	const sigma, radius = 1.3, 4
	reflect := func(i, n int) int {
		for n > 1 && (i < 0 || i >= n) {
			if i = max(i, -i); i >= n {
				i = 2*(n-1) - i
			}
		}
		return i // plane.at clamps it where n is 1.
	}
	for _, shape := range [][]int{{19, 23, 3}, {3, 2, 1}, {1, 6, 2}} {
		for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: 1e-4, tensor.Int16: 1e-4, tensor.Uint8: 0.5001} {
			image := noise(dtype, shape...)
			in := planeOf(image)
			for i, got := range floats(apply(t, "random_blur: {lower: 1.3, upper: 1.3}", image, 1)[0]) {
				y, x, c := i/in.channels/in.width, i/in.channels%in.width, i%in.channels
				var sum, total float64
				for dy := -radius; dy <= radius; dy++ {
					for dx := -radius; dx <= radius; dx++ {
						weight := math.Exp(-float64(dy*dy+dx*dx) / (2 * sigma * sigma))
						sum, total = sum+weight*in.at(reflect(y+dy, in.height), reflect(x+dx, in.width), c), total+weight
					}
				}
				if math.Abs(float64(got)-sum/total) > tolerance {
					t.Fatalf("element %d of %v is %v, want %v", i, image.Type, got, sum/total)
				}
			}
		}
	}
}
