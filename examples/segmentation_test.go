package examples

import (
	"fmt"
	"image"
	"image/color"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
)

func segmentsShapes(j job) {
	summary := j.run("run", "vars={count: 512, size: 16}", "model.layers.0.unet.filters=[16, 16]", "train.epochs=12")
	j.wantAtLeast(summary.Metrics, "val_iou", 0.2) // all background scores under 0.1
	if masks, _ := filepath.Glob(j.path("run", "masks", "*.png")); len(masks) != 8 {
		j.Errorf("got the masks %q, want 8", masks)
	}
}

// scene is grass with a patch of brick and a smaller one of sky. The top rows of its mask are unlabelled.
func scene(rng *rand.Rand) (*image.RGBA, *image.Gray) {
	picture := photo(tints["grass"], rng)
	mask := image.NewGray(picture.Rect)
	for class, patch := range []struct {
		tint       string
		left, size int
	}{{"brick", 2, 9}, {"sky", 18, 6}} {
		left, top := patch.left+rng.IntN(6), 4+rng.IntN(16)
		for i := range patch.size * patch.size {
			x, y := left+i%patch.size, top+i/patch.size
			picture.SetRGBA(x, y, noisy(tints[patch.tint], rng))
			mask.SetGray(x, y, color.Gray{uint8(class + 1)})
		}
	}
	for i := range 4 * mask.Stride {
		mask.Pix[i] = 255
	}
	return picture, mask
}

func findsRareClasses(j job) {
	rng := rand.New(rand.NewPCG(3, 3))
	for i := range 40 {
		picture, mask := scene(rng)
		j.writeImage(fmt.Sprintf("images/%d.jpg", i), picture)
		j.writeImage(fmt.Sprintf("masks/%d.png", i), mask)
	}
	set := []string{"vars.dir=" + j.dir, "vars.size=32", "model.layers.0.unet.filters=[8, 8]"}
	j.wantAtLeast(j.run("run", set...).Metrics, "val_iou", 0.7) // missing either rare class scores under 2/3

	batches, err := pipeline.Peek(j.Context(), j.spec, options(set), "train", 1)
	j.check(err)
	masks := pipeline.Values(batches[0].Fields[1])
	if classes := slices.Compact(slices.Sorted(slices.Values(masks))); !slices.Equal(classes, []float64{0, 1, 2, 255}) {
		j.Errorf("the masks hold %v", classes)
	}
	if corner := masks[32*32-1]; corner != 255 {
		j.Errorf("the corner that a rotation uncovered is %v, want it unlabelled", corner)
	}
}

const pageSize = 512

// writeStack writes pages of bright cells, each page's of another size, between walls of the given grey.
func (j job) writeStack(name string, pages int, wall uint8) {
	file, err := os.Create(j.path(name))
	j.check(err)
	stack := tiff.NewWriter(file)
	for page := range pages {
		pixels, cell := make([]uint8, pageSize*pageSize), 60+10*page
		for i := range pixels {
			pixels[i] = 255
			if min(i/pageSize%cell, i%pageSize%cell) < 12 {
				pixels[i] = wall
			}
		}
		j.check(stack.WritePage(tensor.Of(pixels, pageSize, pageSize, 1)))
	}
	j.check(stack.Close())
	j.check(file.Close())
}

func goesFromFoldsToPredictedTIFFs(j job) {
	j.writeStack("train-volume.tif", 2, 60)
	j.writeStack("train-labels.tif", 2, 0)
	j.writeStack("test-volume.tif", 2, 60)
	summary := j.run("run", "vars.dir="+j.dir, "model.layers.0.unet.filters=[2, 2, 2, 2, 2]",
		"train={folds: 2, epochs: 1, steps_per_epoch: 1, accumulate: 2}")
	if len(summary.Folds) != 2 {
		j.Fatalf("got the folds %v, want 2", summary.Folds)
	}

	j.write("read.yaml", []byte("data: {train: {source: {images: {mask: $stack}}}}"))
	for fold, metrics := range summary.Folds {
		j.wantAtLeast(metrics, "val_dice", 0.1) // One step teaches nothing; this catches a NaN from float16.
		stack := j.path("run", fmt.Sprint("fold-", fold), "predictions", "test-masks.tif")
		pages, err := pipeline.Peek(j.Context(), j.path("read.yaml"), options([]string{"vars.stack=" + stack}), "train", 3)
		j.check(err)
		if len(pages) != 2 {
			j.Fatalf("%s has %d pages, want 2", stack, len(pages))
		}
		if got := pages[1].Fields[0]; got.DType != tensor.Uint8 || !slices.Equal(got.Shape, []int{pageSize, pageSize, 1}) {
			j.Errorf("%s has a page of %v", stack, got.Type)
		}
	}
}
