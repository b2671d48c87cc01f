package op

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/adjust"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// checkEven fails unless n outcomes were each drawn about equally often.
func checkEven[K comparable](t *testing.T, counts map[K]int, n, draws int) {
	t.Helper()
	expected := float64(draws) / float64(n)
	for outcome, count := range counts {
		if len(counts) != n || math.Abs(float64(count)-expected) > 4*math.Sqrt(expected) {
			t.Errorf("%v, one of %d outcomes, was drawn %d times in %d", outcome, len(counts), count, draws)
		}
	}
}

func TestColorJitterDrawsEveryOrderAndTheWholeOfEachRange(t *testing.T) {
	const draws = 6000
	id := func(f func(*adjust.Picture, float64)) uintptr { return reflect.ValueOf(f).Pointer() }
	options, orders, amounts := colorJitter{Brightness: 1.5, Contrast: 0.3, Saturation: 0.2, Hue: 0.1}, map[[4]uintptr]int{}, map[uintptr][]float32{}
	for i := range draws {
		var order [4]uintptr
		for j, change := range options.draw(random.Seed(0).With(i)) {
			order[j] = id(change.apply)
			amounts[order[j]] = append(amounts[order[j]], float32(change.amount))
		}
		orders[order]++
	}
	checkEven(t, orders, 24, draws)
	for change, want := range map[uintptr][]float32{
		id((*adjust.Picture).Brightness): {0, 2.5}, id((*adjust.Picture).Contrast): {0.7, 1.3},
		id((*adjust.Picture).Saturation): {0.8, 1.2}, id((*adjust.Picture).Hue): {-0.1, 0.1},
	} {
		if got := []float32{slices.Min(amounts[change]), slices.Max(amounts[change])}; !near(got, want, 0.003) {
			t.Errorf("the amounts span %v, want %v", got, want)
		}
	}
}

func TestRandAugmentDrawsItsChangesEvenlyAndApart(t *testing.T) {
	const draws = 40_000
	type outcome struct {
		first, second string
		strength      float64
	}
	options, counts := randAugment{Magnitude: 15}, map[outcome]int{}
	for i := range draws {
		first, strength := options.draw(random.Seed(0).With(i), 0)
		second, _ := options.draw(random.Seed(0).With(i), 1)
		counts[outcome{first.name, second.name, strength}]++
	}
	checkEven(t, counts, 14*14*2, draws)
}

func TestRandAugmentMovesAMaskWithItsImage(t *testing.T) {
	mask := noise(tensor.Int32, 21, 26)
	for i, change := range augmentations {
		image := mask.As(tensor.Uint8)
		chain := mustCompile(t, "rand_augment: {field: [image, mask], count: 1, magnitude: 20, fill: {image: 200, mask: -1}}", field("image", image), field("mask", mask))
		got, err := runOnce(t, chain.NewRunner(false), keyOf(change.name, i%2 == 0), image, mask)
		if err != nil {
			t.Fatal(err)
		}
		unmoved := bytes.Equal(got[1].Data, mask.Data)
		follows := slices.EqualFunc(floats(got[0]), floats(got[1]), func(pixel, class float32) bool { return pixel == class || pixel == 200 && class == -1 })
		if change.move != nil && (unmoved || !follows) || change.move == nil && !unmoved {
			t.Errorf("after %s the mask is unmoved: %v, and follows the image: %v", change.name, unmoved, follows)
		}
	}
}

func TestRandAugmentGivesTheSamePictureOnAnyScale(t *testing.T) {
	in := references(t)["rgb"]
	scaledAfter := apply(t, "cast: float32, rand_augment: {count: 1}, rescale: 1/255", in, 60)
	for i, got := range apply(t, "rescale: 1/255, rand_augment: {count: 1}", in, 60) {
		if !near(floats(got), floats(scaledAfter[i]), 1e-5) {
			change, _ := new(randAugment).draw(random.Seed(0).With(i).With(0), 0)
			t.Errorf("%s depends on the scale", change.name)
		}
	}
}

func TestRandomErasingFillsOneRectangleOfTheAskedShape(t *testing.T) {
	const height, width = 60, 80
	image, mask := noise(tensor.Uint8, height, width, 3), noise(tensor.Int32, height, width)
	chain := mustCompile(t, "random_erasing: {field: [image, mask], scale: [0.1, 0.2], ratio: [1, 2], fill: {image: 255, mask: -1}}",
		field("image", image), field("mask", mask))
	var areas, ratios, tops, rights []float32
	for _, got := range run(t, chain, false, 300, image, mask) {
		classes := floats(got[1])
		first, last := slices.Index(classes, -1), len(classes)-1
		for classes[last] != -1 {
			last--
		}
		top, left, bottom, right := first/width, first%width, last/width+1, last%width+1
		want := image.Clone()
		for y := top; y < bottom; y++ {
			copy(want.Data[3*(y*width+left):], bytes.Repeat([]byte{255}, 3*(right-left)))
		}
		if !bytes.Equal(got[0].Data, want.Data) {
			t.Fatal("the image is not erased where the mask is")
		}
		h, w := float32(bottom-top), float32(right-left)
		areas, ratios, tops, rights = append(areas, h*w/(height*width)), append(ratios, h/w), append(tops, float32(top)), append(rights, float32(right))
	}
	if got := []float32{slices.Min(areas), slices.Max(areas), slices.Min(ratios) / 10, slices.Max(ratios) / 10, slices.Min(tops), slices.Max(rights)}; !near(got, []float32{0.1, 0.2, 0.1, 0.2, 0, width}, 0.012) {
		t.Errorf("the areas, tenths of the ratios, top and right reach %v", got)
	}
}

func TestRandomErasingLeavesAnImageInWhichNoRectangleFits(t *testing.T) {
	in := noise(tensor.Uint8, 1, 50, 3)
	if got := apply(t, "random_erasing: {fill: 255}", in, 1)[0]; !bytes.Equal(got.Data, in.Data) {
		t.Error("it was erased")
	}
}
