package predict

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Tile cuts images into pieces, which the model takes one at a time.
type Tile struct {
	schema.Place
	Size    schema.Size2D `spec:"size,required" min:"1" max:"65536" doc:"The size of the model's input. If the output is smaller, as with valid padding, it covers the middle of the tile."`
	Overlap schema.Size2D `spec:"overlap" min:"0" doc:"How far the outputs of neighbours overlap. Each pixel comes from the nearest centre."`
}

// TileBuffers is the input memory that tiles need: one slot, for one tile.
func TileBuffers(input step.Input) mesh.InputBuffers {
	return mesh.InputBuffers{Slots: 1, SlotBytes: input.SlotBytes}
}

// Input describes the tiles of a field of images.
func (t *Tile) Input(field stages.Field) step.Input {
	field.Offset, field.Type.Shape = 0, tensor.Shape{t.Size.H, t.Size.W, field.Type.Shape.Last()}
	return step.Input{Name: step.Predict, Fields: []stages.Field{field}, Sizes: []int{1}, SlotBytes: field.Type.Bytes()}
}

// axis lays tiles along the height or the width of an image.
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

// tiledImage is one image whose tiles are on their way through the model.
type tiledImage struct {
	index         int
	rows, columns axis
	cut, joined   int // the tiles that have gone to the model, and those that have come back
	output        tensor.Tensor
}

func (p *tiledImage) tiles() int { return p.rows.count() * p.columns.count() }

// tiler gives the mesh tiles in place of batches, and joins their outputs.
type tiler struct {
	tile    *Tile
	images  *stages.Iterator
	batched bool
	field   int
	in, out tensor.Type // of one tile
	slot    stages.Slot
	done    func(index int, output tensor.Tensor) error

	batch   *stages.Batch // of images
	used    int           // of its samples
	image   tensor.Tensor
	current *tiledImage

	mu      sync.Mutex // On a mesh, outputs arrive on another goroutine.
	waiting []*tiledImage
}

func newTiler(ctx context.Context, tile *Tile, run *train.Run, o stages.Options, done func(int, tensor.Tensor) error) (t *tiler, err error) {
	phase := run.Programs.Phase(step.Predict)
	field := phase.Fields[0]
	t = &tiler{tile: tile, done: done, in: field.Type, out: tensor.Type{DType: tensor.Float32, Shape: phase.Output[1:]}}
	t.field = slices.IndexFunc(run.Data[step.Predict].Fields(), func(f stages.Field) bool { return f.Name == field.Name })
	if t.slot, err = run.Mesh.Receiver(step.Predict).NewSlot(phase.SlotBytes); err != nil {
		return nil, err
	}
	t.images, err = run.Open(ctx, step.Predict, o)
	t.batched = run.Data[step.Predict].BatchSize() > 0
	return t, err
}

func (t *tiler) next(ctx context.Context) (*stages.Batch, error) {
	if t.current == nil || t.current.cut == t.current.tiles() {
		if err := t.nextImage(ctx); errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	tile, err := t.slot.Reclaim()
	if err != nil {
		return nil, err
	}
	p, pixel := t.current, t.in.Bytes()/(t.tile.Size.H*t.tile.Size.W)
	if len(t.image.Data) != p.rows.length*p.columns.length*pixel {
		return nil, fmt.Errorf("sample %d is %v, but tiles have %d channels", p.index, t.image.Shape, t.in.Shape.Last())
	}
	row, column := p.cut/p.columns.count(), p.cut%p.columns.count()
	for y := range t.tile.Size.H {
		line := t.image.Row(p.rows.source(row, y)).Data
		for x := range t.tile.Size.W {
			copy(tile[(y*t.tile.Size.W+x)*pixel:], line[p.columns.source(column, x)*pixel:][:pixel])
		}
	}
	p.cut++
	return &stages.Batch{Size: 1, Indices: []int{p.index}, Slot: t.slot}, t.slot.Publish()
}

func (t *tiler) nextImage(ctx context.Context) (err error) {
	if t.batch == nil || t.used == t.batch.Size {
		if t.batch, err = t.images.Next(ctx); err != nil {
			return err
		}
		t.used = 0
	}
	if t.image = t.batch.Fields[t.field]; t.batched {
		t.image = t.image.Row(t.used)
	}
	h, w := t.out.Shape[0], t.out.Shape[1]
	t.current = &tiledImage{
		index:   t.batch.Indices[t.used],
		rows:    axis{t.image.Shape[0], t.tile.Size.H, h, h - t.tile.Overlap.H},
		columns: axis{t.image.Shape[1], t.tile.Size.W, w, w - t.tile.Overlap.W},
	}
	t.used++
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting = append(t.waiting, t.current)
	return nil
}

// join puts a tile's output in its place, and hands on each image that is whole.
func (t *tiler) join(_ []int, output tensor.Tensor) error {
	t.mu.Lock()
	p := t.waiting[0]
	if p.joined == p.tiles()-1 {
		t.waiting = slices.Delete(t.waiting, 0, 1)
	}
	t.mu.Unlock()

	if p.joined == 0 {
		p.output = tensor.New(tensor.Float32, t.out.Shape.With(0, p.rows.length).With(1, p.columns.length)...)
	}
	row, column := p.joined/p.columns.count(), p.joined%p.columns.count()
	top, bottom := p.rows.owned(row)
	left, right := p.columns.owned(column)
	pixel := t.out.Bytes() / (p.rows.out * p.columns.out)
	for y := top; y < bottom; y++ {
		line := output.Row(0).Row(y - row*p.rows.stride).Data
		copy(p.output.Row(y).Data[left*pixel:right*pixel], line[(left-column*p.columns.stride)*pixel:])
	}
	if p.joined++; p.joined < p.tiles() {
		return nil
	}
	return t.done(p.index, p.output)
}
