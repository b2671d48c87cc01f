package stages

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pipe/pipe/internal/tensor"
)

// pictures has random images, each of a class of its own.
func pictures(count int, dtype string) string {
	return fmt.Sprintf("{generate: {count: %d, fields: {image: {shape: [31, 40, 3], dtype: %s, fill: {uniform: {low: 0, high: 255}}}, label: {dtype: int32, fill: index}}}}", count, dtype)
}

func TestMixupBlendsEachSampleWithItsMirrorAsItsLabelSays(t *testing.T) {
	for dtype, tolerance := range map[string]float64{"uint8": 0.501, "uint16": 0.501, "int16": 1e-4, "float32": 1e-4} {
		plain := firstPass(t, dataset(t, pictures(5, dtype), "batch: 5", true))[0].fields[0]
		d := dataset(t, pictures(5, dtype), "batch: 5, mixup: {alpha: 2, cutmix: 2, probability: 0.8, classes: 5}, repeat: 60", true)
		ways := map[string]int{}
		for _, s := range firstPass(t, d) {
			if s.fields[0].DType.IsFloat() != (tolerance < 0.5) {
				t.Fatalf("%s became %v", dtype, s.fields[0].DType)
			}
			share, way := floats(s.fields[1])[4], "nothing"
			for i := range 5 {
				label := make([]float32, 5)
				if label[i] = 1; i != 2 {
					label[i], label[4-i] = 1-share, share
				}
				if got := floats(s.fields[1].Row(i)); !slices.Equal(got, label) {
					t.Fatalf("%s: label %d is %v, want %v", dtype, i, got, label)
				}
				got, own, mirror := floats(s.fields[0].Row(i)), floats(plain.Row(i)), floats(plain.Row(4-i))
				switch {
				case share == 0 && slices.Equal(got, own):
				case isBlend(got, own, mirror, share, tolerance):
					way = "mixup"
				case way != "mixup" || i == 3:
					if way = "cutmix"; !hasPastedBox(got, own, mirror, share) {
						t.Fatalf("%s: sample %d is neither a blend nor a box with the share %v", dtype, i, share)
					}
				default:
					t.Fatalf("%s: sample %d is mixed unlike the one before", dtype, i)
				}
			}
			ways[way]++
		}
		if ways["nothing"] < 5 || ways["nothing"] > 20 || min(ways["mixup"], ways["cutmix"]) < 15 {
			t.Errorf("%s: the batches got %v", dtype, ways)
		}
	}
}

func isBlend(got, own, mirror []float32, share float32, tolerance float64) bool {
	for i := range got {
		if math.Abs(float64(got[i]-(1-share)*own[i]-share*mirror[i])) > tolerance {
			return false
		}
	}
	return true
}

// hasPastedBox reports whether a picture is own, but for a rectangle of mirror that has a share of the area.
func hasPastedBox(got, own, mirror []float32, share float32) bool {
	const height, width = 31, 40
	top, left, bottom, right := height, width, 0, 0
	for i := range got {
		if y, x := i/3/width, i/3%width; got[i] != own[i] {
			top, left, bottom, right = min(top, y), min(left, x), max(bottom, y+1), max(right, x+1)
		}
	}
	for y := top; y < bottom; y++ {
		if from, to := 3*(y*width+left), 3*(y*width+right); !slices.Equal(got[from:to], mirror[from:to]) {
			return false
		}
	}
	return share == float32(float64((bottom-top)*(right-left))/(height*width))
}

func TestMixupDrawsItsSharesFromABetaDistribution(t *testing.T) {
	const batches = 2000
	const pair = "{generate: {count: 2, fields: {x: {fill: index}, label: {fill: index}}}}"
	for _, alpha := range []float64{0.001, 0.2, 1, 8} {
		var shares []float64
		for _, s := range firstPass(t, dataset(t, pair, fmt.Sprintf("batch: 2, mixup: %v, repeat: %d", alpha, batches), true)) {
			if shares = append(shares, float64(floats(s.fields[1])[0])); !sameTensor(s.fields[0], s.fields[1]) {
				t.Fatalf("x is %v, but the label %v", floats(s.fields[0]), floats(s.fields[1]))
			}
		}
		slices.Sort(shares)
		for _, at := range []float64{0.01, 0.1, 0.3, 0.5, 0.8, 0.99} {
			below, _ := slices.BinarySearch(shares, at)
			if got, want := float64(below)/batches, (distuv.Beta{Alpha: alpha, Beta: alpha}).CDF(at); math.Abs(got-want) > 0.035 {
				t.Errorf("with alpha %v, %v of the shares are below %v, want %.3f", alpha, got, at, want)
			}
		}
	}
}

func TestMixupDependsOnNeitherWorkersNorFusingNorResuming(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	sources := []string{"{photos: 23}", "{photos: {count: 23, stream: true}}", "{photos: {count: 23, damaged: [0, 9], skip: true}}"}
	batches := []string{"map: [resize: 9], batch: 5", "map: [slice: {axis: 1, stop: 9}, reshape: [-1, 9, 3]], batch: {size: 4, pad: {image: 7}, lengths: [11, 12]}"}
	around := []string{"shuffle", "repeat: 2", "take: 17", "cache", "prefetch: 2", "map: {ops: [random_flip, rescale: 1/2], workers: WORKERS}"}
	for range 50 {
		pick := func(from []string) string { return from[r.IntN(len(from))] }
		source := pick(sources)
		stages := strings.Join([]string{pick(around), pick(batches), pick(around), "mixup: {alpha: 1, cutmix: 1, classes: 2}", pick(around), pick(around)}, ", ")
		checkRepeatable(t, r, source, stages)
	}
}

func TestMixupReadsEachSampleOnceAndOnlyForItsOwnRank(t *testing.T) {
	d := dataset(t, "{photos: 21}", "map: {ops: [resize: 4], workers: 3}, batch: 7, mixup: {classes: 2}, map: [rescale: 2], prefetch", true)
	it := open(t, d, Options{Passes: 1, Keep: func(element int) bool { return element != 1 }})
	if readPass(t, it, all); reads(d) != 14 {
		t.Errorf("%d images were read for two batches of 7", reads(d))
	}
	var parts []string
	for _, part := range it.Stats().Stages[0].Parts {
		parts = append(parts, part.Name)
	}
	if got := strings.Join(parts, " "); got != "photos resize mixup rescale copy" {
		t.Errorf("the time is divided among %s", got)
	}
}

func TestMixupOfPaddedSamplesMarksThePlacesOfBoth(t *testing.T) {
	d := dataset(t, "{sentences: [1, 3]}", "map: [cast: float32], batch: {size: 2, pad: {x: 0}, lengths: [2, 4]}, mixup: {alpha: 9, classes: 2}", true)
	if got := firstPass(t, d)[0].fields[2]; !sameTensor(got, tensor.Of([]float32{1, 1, 1, 0, 1, 1, 1, 0}, 2, 4).As(tensor.Bool)) {
		t.Errorf("present is %v", floats(got))
	}
}

func TestMistakesInMixup(t *testing.T) {
	for stages, want := range map[string]string{
		"mixup, batch: 2": "move it after batch",
		"batch: 2, mixup: {classes: 4, field: imag}":  `did you mean "image"`,
		"batch: 2, mixup: {classes: 4, field: label}": "list only the model's inputs",
		"map: [expr: {value: label, field: mask}, cast: {dtype: int32, field: mask}], batch: 2, mixup: {classes: 4, field: mask}": "class numbers or tokens",
		"map: [reshape: [-1]], batch: 2, mixup: {classes: 4, cutmix: 1}":                                                          "cutmix needs [height, width",
		"map: [one_hot: {classes: 4, field: label}], batch: 2, mixup: {classes: 5}":                                               "a row of 4 already",
		"map: [expr: {value: image, field: label}], batch: 2, mixup":                                                              "one number or one row",
	} {
		d := load(t, spec(pictures(4, "uint8"), stages, true), nil)
		d.compile(Part{})
		wantFaults(t, d.faults.Errors(), want)
	}
	d := load(t, spec("{photos: 4}", "map: [resize: 4], batch: 2, mixup", true), nil)
	d.compile(Part{})
	wantFaults(t, d.faults.Errors(), "mixup: {classes: 10}")
	wantError(t, failure(t, dataset(t, pictures(4, "uint8"), "batch: 4, mixup: {classes: 3}", true)), "sample 3", "from 0 to 2")
}
