package examples

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pipe/pipe/pipeline"
)

// tints are the classes of the made-up photos.
var tints = map[string]color.RGBA{
	"brick": {170, 60, 50, 255}, "grass": {60, 160, 50, 255}, "sky": {70, 110, 190, 255},
	"sand": {190, 170, 70, 255}, "plum": {120, 50, 150, 255},
}

func noisy(c color.RGBA, rng *rand.Rand) color.RGBA {
	noise := func() uint8 { return uint8(rng.IntN(60)) }
	return color.RGBA{c.R + noise(), c.G + noise(), c.B + noise(), 255}
}

// photo draws noise of one tint, 30 to 59 pixels each way.
func photo(tint color.RGBA, rng *rand.Rand) *image.RGBA {
	m := image.NewRGBA(image.Rect(0, 0, 30+rng.IntN(30), 30+rng.IntN(30)))
	for y := range m.Rect.Dy() {
		for x := range m.Rect.Dx() {
			m.SetRGBA(x, y, noisy(tint, rng))
		}
	}
	return m
}

func (j job) writeImage(name string, m image.Image) {
	j.Helper()
	var data bytes.Buffer
	if filepath.Ext(name) == ".jpg" {
		j.check(jpeg.Encode(&data, m, nil))
	} else {
		j.check(png.Encode(&data, m))
	}
	j.write(name, data.Bytes())
}

// album fills a folder for each class with JPEGs and PNGs, and gives the overrides that train a narrow ResNet on them.
func (j job) album(dir string, classes ...string) []string {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, class := range classes {
		for i := range 20 {
			name := fmt.Sprint(i, []string{".jpg", ".png"}[i%2])
			j.writeImage(filepath.Join(dir, class, name), photo(tints[class], rng))
		}
	}
	return []string{
		"vars.dir=" + j.path(dir), fmt.Sprint("vars.classes=", len(classes)),
		"vars={size: 32, batch: 16, rate: 1e-2, width1: 8, width2: 8, width3: 16, width4: 16}", "train.epochs=15",
	}
}

// trainResNet runs resnet.yaml in the folder "resnet", and gives the overrides that it took.
func (j job) trainResNet() ([]string, *pipeline.Summary) {
	j.Helper()
	j.spec = "resnet.yaml"
	set := j.album("photos", "sky", "brick", "grass")
	return set, j.run("resnet", set...)
}

func classifiesPhotosOfMixedSizes(j job) {
	_, summary := j.trainResNet()
	j.wantAtLeast(summary.Metrics, "val_accuracy", 0.9)

	resolved, err := os.ReadFile(j.path("resnet", "spec.yaml"))
	j.check(err)
	for _, measured := range []string{`mean: \[[\d.]+, [\d.]+, [\d.]+\]`, `decay_steps: 35\b`} {
		if !regexp.MustCompile(measured).Match(resolved) {
			j.Errorf("spec.yaml has no %s:\n%s", measured, resolved)
		}
	}

	// ResNet-18 has 11,689,512 trainable values for 1,000 classes, and 9,600 moving statistics.
	full, err := j.compile("vars.dir="+j.path("photos"), "vars.classes=1000").Explain(j.Context(), false)
	j.check(err)
	if want := 11_689_512 + 9_600; full.Parameters != want {
		j.Errorf("at full size it has %d parameters, want %d", full.Parameters, want)
	}
}

func trainsOnlyTheNewHead(j job) {
	j.trainResNet()
	summary := j.run("tuned", append(j.album("others", "sand", "plum"), "vars.run="+j.path("resnet"))...)
	j.wantAtLeast(summary.Metrics, "val_accuracy", 0.9)

	before, after := j.weights("resnet"), j.weights("tuned")
	for name, values := range before {
		if same, frozen := slices.Equal(values, after[name]), strings.HasPrefix(name, "body."); same != frozen {
			j.Errorf("%s: unchanged is %t, want %t", name, same, frozen)
		}
	}
}

func namesNewPhotos(j job) {
	set, _ := j.trainResNet()
	want := map[string]string{"1.jpg": "sky", "2.png": "brick", "10.jpg": "grass", "my garden.png": "grass"}
	rng := rand.New(rand.NewPCG(2, 2))
	for _, name := range slices.Sorted(maps.Keys(want)) {
		j.writeImage(filepath.Join("new", name), photo(tints[want[name]], rng))
	}

	plan := j.compile(append(set, "vars.new="+j.path("new"))...)
	_, err := plan.Run(j.Context(), pipeline.RunOptions{Out: j.path("resnet"), Only: "predict"})
	j.check(err)
	if got := j.predictions("resnet"); !maps.Equal(got, want) {
		j.Errorf("got %v, want %v", got, want)
	}
}
