package examples

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/tensor"
)

func segmentsVolumes(j job) {
	summary := j.run("run", "vars={count: 48, size: 16}", "model.layers.0.unet.filters=[8, 16]")
	j.wantAtLeast(summary.Metrics, "val_hard_dice", 0.4)
	if masks, _ := filepath.Glob(j.path("run", "masks", "*.nii.gz")); len(masks) != 2 {
		j.Errorf("got the masks %q, want 2", masks)
	}
}

func (j job) writeScan(name string, voxels []uint8, size [3]int) {
	var file bytes.Buffer
	grid := nifti.PlainGrid(size)
	j.check(nifti.Write(&file, &grid, tensor.Of(voxels, size[:]...)))
	j.write(name, file.Bytes())
}

func predictsScansWithAllFolds(j job) {
	rng, size := rand.New(rand.NewPCG(4, 4)), [3]int{7, 10, 8}
	var truth []uint8
	for i := range 9 { // Each scan has a brighter slab, and behind it a still brighter one.
		image, mask, front := make([]uint8, 7*10*8), make([]uint8, 7*10*8), 1+rng.IntN(3)
		for at := range image {
			if depth := at/8%10 - front; depth >= 0 && depth < 4 {
				mask[at] = uint8(1 + depth/2)
			}
			image[at] = 80*mask[at] + uint8(rng.IntN(20))
		}
		if truth = mask; i == 8 {
			j.writeScan("imagesTs/new.nii", image, size)
			break
		}
		j.writeScan(fmt.Sprintf("imagesTr/case_%d.nii", i), image, size)
		j.writeScan(fmt.Sprintf("labelsTr/case_%d.nii", i), mask, size)
	}
	j.run("run", "vars={data: "+j.dir+", size: [8, 12, 8], filters: [8, 8]}", "train={folds: 2, epochs: 30}")
	found, _ := filepath.Glob(j.path("run", "predictions", "new.nii*"))
	if len(found) != 1 {
		j.Fatalf("the ensemble saved %q", found)
	}
	data, err := os.ReadFile(found[0])
	j.check(err)
	mask, err := nifti.Read(bytes.NewReader(data), func(t tensor.Type) tensor.Tensor { return tensor.New(t.DType, t.Shape...) })
	j.check(err)
	if len(mask.Data) != len(truth) {
		j.Fatalf("the mask is %v, but the scan %v", mask.Type, size)
	}
	wrong := 0
	for i, class := range truth {
		if mask.Data[i] != class {
			wrong++
		}
	}
	if wrong > len(truth)/10 {
		j.Errorf("%d of %d voxels are wrong", wrong, len(truth))
	}
}

func forecastsACycle(j job) {
	table := []byte("load,temperature\n")
	for hour := range 600 {
		table = fmt.Appendf(table, "%.1f,%d\n", 900+100*math.Sin(float64(hour)*2*math.Pi/24), hour%7)
	}
	j.write("load.csv", table)
	j.wantAtLeast(j.run("run", "vars={table: "+j.path("load.csv")+", training_rows: 480}").Metrics, "val_r2", 0.9)
}
