package predict

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Input describes the tiles of a field of images or volumes.
func (t *Tile) Input(field stages.Field) step.Input {
	shape := field.Type.Shape
	field.Offset, field.Type.Shape = 0, slices.Concat(tensor.Shape(t.Size.Along(len(shape)-1)), shape[len(shape)-1:])
	return step.Input{Name: step.Predict, Fields: []stages.Field{field}, Sizes: []int{1}, SlotBytes: field.Type.Bytes()}
}

// Overlaps gives the overlap along each of so many axes, or nil if it was written for another number of them.
func (t *Tile) Overlaps(axes int) []int {
	if t.Overlap == nil {
		return make([]int, axes)
	}
	return t.Overlap.Along(axes)
}

// axis lays tiles along one axis of an image.
type axis struct {
	length  int // of the image
	in, out int // of a tile
	stride  int
}

func (a axis) count() int { return max(a.length-a.out+a.stride-1, 0)/a.stride + 1 }

// source is the pixel of the image that stands at place p of tile i's input. Beyond its borders it is mirrored.
func (a axis) source(i, p int) int {
	period := max(2*a.length-2, 1)
	at := ((i*a.stride-(a.in-a.out)/2+p)%period + period) % period
	return min(at, period-at)
}

// owned gives the pixels that are nearer to the centre of tile i than to any other's.
func (a axis) owned(i int) (from, to int) {
	border := func(i int) int { return i*a.stride + (a.out-a.stride+1)/2 }
	from, to = border(i), border(i+1)
	if i == 0 {
		from = 0
	}
	if i == a.count()-1 {
		to = a.length
	}
	return from, to
}

// tiling lays tiles over a volume, layer by layer along its first axis. An image is a volume whose planes are its rows.
type tiling [3]axis

func (t *tiling) count() int { return t[0].count() * t[1].count() * t[2].count() }

// position gives a tile's number along each axis.
func (t *tiling) position(tile int) [3]int {
	return [3]int{tile / t[2].count() / t[1].count(), tile / t[2].count() % t[1].count(), tile % t[2].count()}
}

// tiler is the task that predicts one sample by tiles.
type tiler struct {
	tiling   tiling
	sample   tensor.Tensor
	tile     []tensor.Tensor
	canvases []canvas // for each head
}

// canvas puts the outputs of tiles together.
type canvas interface {
	paint(tile int, output []float32)
	result() tensor.Tensor
}

// tiled gives the task for a sample. Its error continues a sentence about that.
func (j *Job) tiled(index int, sample tensor.Tensor, logits bool) (task, error) {
	space, channels := sample.Shape[:len(sample.Shape)-1], j.model.Input.Type.Shape.Last()
	if sample.Shape.Last() != channels || sample.Shape.Size() == 0 {
		return nil, fmt.Errorf("is %v, but tiles have %d channels", sample.Shape, channels)
	}
	size, overlap, out := j.spec.Tile.Size.Along(len(space)), j.spec.Tile.Overlaps(len(space)), j.heads[0].Shapes[0]
	t := &tiler{sample: sample, tile: []tensor.Tensor{tensor.New(sample.DType, slices.Concat([]int{1}, size, []int{channels})...)}}
	t.tiling[1] = axis{1, 1, 1, 1}
	for i, length := range space {
		t.tiling[i*2/(len(space)-1)] = axis{length, size[i], out[i], out[i] - overlap[i]}
	}
	for _, h := range j.heads {
		decides := h.decides && !logits
		if h.onGrid && decides { // Logits that have to be resampled decide only after that.
			placement, err := j.placement(index)
			if err != nil {
				return nil, err
			}
			decides = placement == nil || placement.Unchanged()
		}
		pixels := &collector{shape: slices.Concat(tensor.Shape{1}, space, h.shape[len(space):]), channels: h.shape[len(space):].Size(), decides: decides}
		if j.spec.Tile.Blend == "gaussian" {
			t.canvases = append(t.canvases, &gaussianCanvas{tiling: &t.tiling, head: h, pixels: pixels})
		} else {
			t.canvases = append(t.canvases, &nearestCanvas{&t.tiling, pixels})
		}
	}
	return j.flipped(t, 0), nil
}

func (t *tiler) passes() int { return t.tiling.count() }

func (t *tiler) input(tile int) []tensor.Tensor {
	planes, rows, columns := t.tiling[0], t.tiling[1], t.tiling[2]
	at, pixel, dst := t.tiling.position(tile), t.sample.Shape.Last()*t.sample.DType.Size(), t.tile[0].Data
	left := at[2]*columns.stride - (columns.in-columns.out)/2
	for z := range planes.in {
		for y := range rows.in {
			line := t.sample.Data[(planes.source(at[0], z)*rows.length+rows.source(at[1], y))*columns.length*pixel:]
			for x := 0; x < columns.in; {
				n := 1
				if left+x >= 0 { // What lies inside the image is copied at once.
					n = max(min(columns.in, columns.length-left)-x, 1)
				}
				dst, x = dst[copy(dst, line[columns.source(at[2], x)*pixel:][:n*pixel]):], x+n
			}
		}
	}
	return t.tile
}

func (t *tiler) join(tile int, outputs []tensor.Tensor) (results []tensor.Tensor) {
	for i, c := range t.canvases {
		if c.paint(tile, outputs[i].Float32s()); tile == t.passes()-1 {
			results = append(results, c.result())
		}
	}
	return results
}
