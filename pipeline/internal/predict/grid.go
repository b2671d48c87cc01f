package predict

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/regrid"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

// placement says where the voxels of a sample's file lie in the model's input. It is nil if the sample has no grid.
func (j *Job) placement(index int) (*regrid.Placement, error) {
	p, err := j.model.Data.Placement(index, j.model.Input.Name)
	if err != nil {
		return nil, fmt.Errorf("cannot be laid on the grid of its file, since %w; to save it as the model gives it, use a .npy file", err)
	}
	return p, nil
}

// checkGrid makes sure that a head's outputs can be laid on the grids of their inputs' files.
func (j *Job) checkGrid(h *head, faults *schema.Faults) (ok bool) {
	placement, err := j.placement(0)
	input := j.model.Input.Type.Shape[:3]
	if err == nil && placement != nil && !h.shape[:3].Equal(input) && !j.model.Crops() {
		err = fmt.Errorf("is %v, which is not the middle of the input's %v, so it has no place on that grid; save a .npy file", h.shape, input)
	}
	for _, op := range h.ops {
		if moves := slices.Contains([]string{"resize", "crop_or_pad", "transpose", "reshape"}, op.Kind); moves && err == nil && placement != nil {
			faults.Errorf(op.Place, "a NIfTI result is laid on its input's own grid before any op, and %s would move it from there; remove it", op.Kind)
			return false
		}
	}
	if err != nil {
		faults.Errorf(j.spec.At("save"), "the prediction %v", err)
	}
	return err == nil
}

// onGrid resamples an output to the grid of the sample's file, unless it lies on that already.
func (j *Job) onGrid(h *head, index int, output tensor.Tensor) (tensor.Tensor, *regrid.Placement, error) {
	p, err := j.placement(index)
	if err != nil {
		return output, nil, fmt.Errorf("the prediction for %s %w", j.model.Data.SampleName(index), err)
	}
	if p == nil {
		p = new(regrid.Place(nifti.PlainGrid([3]int(output.Shape))))
	}
	if p.Centre([3]int(output.Shape)); p.Unchanged() {
		return output, p, nil
	}
	size := p.Grid.Size()
	pixels := collector{shape: slices.Concat(size[:], output.Shape[3:]), channels: output.Shape[3:].Size(), decides: h.decides}
	sampler, row := regrid.NewSampler(output, p.Map, size, true), make([]float32, size[2]*pixels.channels)
	for z := range size[0] {
		for y := range size[1] {
			sampler.Row(tensor.Bytes(row), z, y)
			pixels.put((z*size[1]+y)*size[2], row)
		}
	}
	return pixels.values, p, nil
}

// clearUnseen zeroes the voxels that a crop kept from the model.
func clearUnseen(volume tensor.Tensor, p *regrid.Placement, axis int) {
	from, to := p.Covered(axis)
	size := len(volume.Data) / volume.Shape[0]
	clear(volume.Data[:from*size])
	clear(volume.Data[to*size:])
	for i := from; i < to && axis < 2; i++ {
		clearUnseen(volume.Row(i), p, axis+1)
	}
}
