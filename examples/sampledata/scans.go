package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/tensor"
)

// writeScans lays scans out as nnU-Net does. Each holds an organ, of class 1, with a brighter lesion of class 2 inside it.
func writeScans(dir string, r *rand.Rand) error {
	for i := range 27 {
		size := [3]int{24 + r.IntN(8), 32 + r.IntN(8), 32 + r.IntN(8)}
		scan, mask := drawScan(size, r)
		files := map[string]tensor.Tensor{"imagesTr/case_%02d_0000": scan, "labelsTr/case_%02d": mask}
		if i >= 24 {
			files = map[string]tensor.Tensor{"imagesTs/case_%02d_0000": scan}
		}
		for name, volume := range files {
			if err := writeVolume(dir, fmt.Sprintf("scans/"+name+".nii.gz", i), volume); err != nil {
				return err
			}
		}
	}
	return nil
}

func drawScan(size [3]int, r *rand.Rand) (scan, mask tensor.Tensor) {
	var organ, lesion [3]float64
	for axis, length := range size {
		organ[axis] = float64(length)/2 + 6*r.Float64() - 3
		lesion[axis] = organ[axis] + 6*r.Float64() - 3
	}
	scan, mask = tensor.New(tensor.Int16, size[:]...), tensor.New(tensor.Uint8, size[:]...)
	gain, radius := 1+2*r.Float64(), 2.5+2*r.Float64()
	for i := range mask.Data {
		z, y, x := float64(i/size[2]/size[1]), float64(i/size[2]%size[1]), float64(i%size[2])
		if math.Hypot(math.Hypot(z-lesion[0], y-lesion[1]), x-lesion[2]) < radius {
			mask.Data[i] = 2
		} else if math.Hypot(math.Hypot((z-organ[0])/8, (y-organ[1])/12), (x-organ[2])/10) < 1 {
			mask.Data[i] = 1
		}
		tensor.View[int16](scan.Data)[i] = int16(gain * (100*float64(1+mask.Data[i]) + 50*r.NormFloat64()))
	}
	return scan, mask
}

func writeVolume(dir, name string, volume tensor.Tensor) error {
	var data bytes.Buffer
	packed, grid := gzip.NewWriter(&data), nifti.PlainGrid([3]int(volume.Shape))
	if err := cmp.Or(nifti.Write(packed, &grid, volume), packed.Close()); err != nil {
		return err
	}
	return writeFile(dir, name, data.Bytes())
}
