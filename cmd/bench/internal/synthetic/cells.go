package synthetic

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

// The files of the ISBI 2012 challenge.
const (
	TrainStack = "train-volume.tif"
	MaskStack  = "train-labels.tif"
	TestStack  = "test-volume.tif"
)

// Cells writes the three stacks, of 512×512 grey pages: grainy cells between dark membranes, which are 0 in the masks.
func Cells(dir string, pages int) error {
	rng := rand.New(rand.NewPCG(1, 1))
	stacks := map[string][]tensor.Tensor{}
	for range pages {
		train, mask := section(rng)
		test, _ := section(rng)
		for name, page := range map[string]tensor.Tensor{TrainStack: train, MaskStack: mask, TestStack: test} {
			stacks[name] = append(stacks[name], page)
		}
	}
	for name, stack := range stacks {
		if err := writeStack(filepath.Join(dir, name), stack); err != nil {
			return err
		}
	}
	return nil
}

// section draws membranes where a smooth texture crosses 0, over about a fifth of the page.
func section(rng *rand.Rand) (image, mask tensor.Tensor) {
	const side = 512
	relief, grain := texture(rng, side, side, 16, 32, 2), texture(rng, side, side, 1, 16, 1)
	pixels, labels := make([]uint8, side*side), make([]uint8, side*side)
	for i := range pixels {
		shade := 75.0
		if math.Abs(relief[i]) > 0.25 {
			shade, labels[i] = 140, 255
		}
		pixels[i] = toByte(shade + 30*grain[i])
	}
	return tensor.Of(pixels, side, side, 1), tensor.Of(labels, side, side, 1)
}

func writeStack(path string, pages []tensor.Tensor) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	w := tiff.NewWriter(file)
	for _, page := range pages {
		if err := w.WritePage(page); err != nil {
			return err
		}
	}
	return w.Close()
}
