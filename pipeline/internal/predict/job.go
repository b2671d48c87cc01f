// Package predict runs a dataset through a model in inference mode, and saves the outputs or measures their speed. It
// cuts images and volumes that are too large into tiles, as MONAI's sliding-window inference does, and averages over flips
// and over the models of an ensemble, as nnU-Net does.
package predict

import (
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Model is what a Job needs to know of a model and its input.
type Model struct {
	Heads []Head
	// Input is the field that tiles are cut from, that flips act on, and whose grid a volume's result lies on.
	Input stages.Field
	Data  *stages.Dataset
	// Crops reports whether an output that is smaller than the input is the middle of it, pixel for pixel.
	Crops func() bool
	// Unscaler is nil if the main head stays as it is. Otherwise it is called once the data has been measured, and gives what
	// brings that head's values to their target's units, or nil if the measurements do not allow that.
	Unscaler func() func(values []float32)
}

// Head is one output of a model.
type Head struct {
	Name string
	// Shapes has that of one sample, or of one tile, for each length that batches may be padded to.
	Shapes []tensor.Shape
	objective.Comparison
	// Main marks the one that ops work on unless they name another: the model's last layer, or else the first head.
	Main bool
	// Labelled says that its classes are those that have names.
	Labelled bool
}

// Job is a Spec that has been checked against a model. One goroutine uses it at a time.
type Job struct {
	spec   *Spec
	model  Model
	heads  []*head
	format format
	flips  [][]int // each combination, starting with none
}

// head is a Head, and what is done with its outputs.
type head struct {
	Head
	shape tensor.Shape // of a whole sample's output; an axis is unknown if its length varies
	dense bool         // whether it has a value for each pixel of the input, or of its middle
	// volume says that it has three axes of space, and onGrid that it is saved on the grid of the input's file.
	volume, onGrid bool

	ops       stages.Ops
	transform *stages.Transform
	// decides says that the first op is an argmax, which is taken as soon as each pixel's logits are whole. A large volume
	// then never holds them all. The transform has only the other ops.
	decides bool
	// extendsTo is the shape in which each result is saved, if the outputs follow their batches' padded lengths.
	extendsTo tensor.Shape
}

// Compile checks a spec. It gives nil after a fault.
func Compile(spec *Spec, m Model, env stages.Env, faults *schema.Faults) *Job {
	before, j := len(faults.Errors()), &Job{spec: spec, model: m}
	for _, h := range m.Heads {
		j.heads = append(j.heads, j.newHead(h))
	}
	j.checkFlips(faults)
	j.shareOps(faults)
	j.chooseFormat(faults)
	for _, h := range j.heads {
		if len(faults.Errors()) == before {
			j.compileHead(h, env, faults)
		}
	}
	if len(faults.Errors()) > before || slices.ContainsFunc(j.heads, func(h *head) bool { return h.transform == nil }) {
		return nil
	}
	return j
}

func (j *Job) newHead(of Head) *head {
	h, input := &head{Head: of, shape: slices.Clone(of.Shapes[0])}, j.model.Input.Type.Shape
	for _, other := range of.Shapes {
		for axis, n := range other {
			if n != h.shape[axis] {
				h.shape[axis] = tensor.Unknown
			}
		}
	}
	if j.spec.Tile != nil {
		copy(h.shape, input[:len(input)-1])
	}
	h.dense = len(h.shape) > 1 && (len(h.shape) == len(input) || len(h.shape) == len(input)-1)
	h.volume = h.dense && len(input) == 4
	return h
}

func (j *Job) main() *head {
	return j.heads[slices.IndexFunc(j.heads, func(h *head) bool { return h.Main })]
}

func (j *Job) checkFlips(faults *schema.Faults) {
	input, at := j.model.Input, j.spec.At("flips")
	axes := max(len(input.Type.Shape)-1, min(len(input.Type.Shape), 2))
	j.flips = [][]int{nil}
	for i, axis := range j.spec.Flips {
		switch {
		case j.model.Data.Lengths() != nil:
			faults.Errorf(at, "flips would move the padding of the batches to their start; remove it")
			return
		case len(input.Type.Shape) < 2 || axis >= axes:
			faults.Errorf(at.Item(i), "a sample of %s is %v, so it has no axis %d of space to flip; they count from 0", input.Name, input.Type.Shape, axis)
			return
		case slices.Contains(j.spec.Flips[:i], axis):
			faults.Errorf(at.Item(i), "flips lists the axis %d twice", axis)
			return
		}
		for _, without := range j.flips {
			j.flips = append(j.flips, append(slices.Clip(without), axis))
		}
	}
}

// fieldOf gives the one field that an op names, or "".
func fieldOf(at schema.Place) (name string, single bool) {
	switch written := at.At("field").Value().(type) {
	case string:
		return written, true
	case []any:
		if len(written) == 1 {
			name, _ = written[0].(string)
		}
		return name, len(written) < 2
	}
	return "", true
}

// shareOps gives each op to the head that it names, or else to the main one.
func (j *Job) shareOps(faults *schema.Faults) {
	for _, op := range j.spec.Ops {
		name, single := fieldOf(op.Place)
		h := j.main()
		if at := slices.IndexFunc(j.heads, func(h *head) bool { return h.Name == name }); at >= 0 {
			h = j.heads[at]
		}
		if !single && len(j.heads) > 1 {
			faults.Errorf(op.At("field"), "here an op works on one output; write one %s for each", op.Kind)
		}
		h.ops = append(h.ops, op)
	}
	if main := j.main(); main.Link == objective.Identity && len(main.ops) > 0 && main.ops[0].Kind == "argmax" {
		main.Link = objective.Softmax
	}
}

func (j *Job) chooseFormat(faults *schema.Faults) {
	switch spec, at := j.spec, j.spec.At("save"); {
	case spec.Save == "":
	case strings.Contains(spec.Save, "://"):
		faults.Errorf(at, "pipe writes only to local files; give a local path, and copy the result from there")
	default:
		var err error
		if j.format, err = formatOf(spec.Save); err != nil {
			faults.Errorf(at, "%v", err)
		}
	}
}

func (j *Job) compileHead(h *head, env stages.Env, faults *schema.Faults) {
	if h.onGrid = h.volume && j.format.hasGrids; h.onGrid && !j.checkGrid(h, faults) {
		return
	}
	shape := h.shape
	if h.onGrid {
		shape = slices.Concat(tensor.Shape{tensor.Unknown, tensor.Unknown, tensor.Unknown}, shape[3:])
	}
	if h.transform = h.compileOps(h.ops, tensor.Float32, shape, env, faults); h.transform == nil {
		return
	}
	if len(h.Shapes) > 1 && !h.shape.Known() {
		h.findCommonShape(env, faults)
	}
	h.warnOfConstantClass(env, faults)
	if j.spec.Save == "" {
		return
	}
	if err := j.format.check(h, len(j.heads) > 1); err != nil {
		faults.Errorf(j.spec.At("save"), "%v; a .npy file takes any type", err)
	}
	h.decides = (j.spec.Tile != nil || h.onGrid) && !j.format.hasEmptyCells && len(h.ops) > 0 && h.ops[0].Kind == "argmax"
	for _, op := range h.ops {
		h.decides = h.decides && slices.Contains(pointwiseOps, op.Kind)
	}
	if h.decides = h.decides && (!h.Main || j.model.Unscaler == nil); h.decides {
		h.transform = h.compileOps(h.ops[1:], tensor.Int32, shape[:len(shape)-1], env, new(schema.Faults))
	}
}

// compileOps names the field as the ops do. That of the main head may be called output.
func (h *head) compileOps(ops stages.Ops, dtype tensor.DType, shape tensor.Shape, env stages.Env, faults *schema.Faults) *stages.Transform {
	field := "output"
	for _, op := range h.ops {
		if name, _ := fieldOf(op.Place); name == h.Name {
			field = name
		}
	}
	return stages.CompileOps(ops, field, tensor.Type{DType: dtype, Shape: shape}, env, faults)
}

// warnOfConstantClass finds an argmax over a single channel, as of a binary classifier with one logit.
func (h *head) warnOfConstantClass(env stages.Env, faults *schema.Faults) {
	for i, op := range h.ops {
		if op.Kind != "argmax" {
			continue
		}
		before := h.compileOps(h.ops[:i], tensor.Float32, h.shape, env, new(schema.Faults))
		if before != nil && before.Type().Shape.Last() == 1 {
			faults.NamedWarnf(warning.ConstantOutput, op.Place, "argmax over a single channel is always 0; for a classifier with one logit, use threshold: 0")
		}
	}
}
