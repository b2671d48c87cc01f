package predict

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// CompilePadded is Compile for batches of several padded lengths, each of which has its own shape of output. Results
// that differ in shape are extended to one that holds them all.
func CompilePadded(spec *Spec, outputs []tensor.Shape, env stages.Env, faults *schema.Faults) *Job {
	var job *Job
	varying, greatest := slices.Clone(outputs[0]), tensor.Shape(nil)
	for _, output := range outputs {
		if job = Compile(spec, output, env, faults); job == nil || len(faults.Errors()) > 0 {
			return nil
		}
		for axis, n := range output {
			if n != varying[axis] {
				varying[axis] = tensor.Unknown
			}
		}
		if greatest == nil {
			greatest = slices.Clone(job.ops.Type().Shape)
		}
		for axis, n := range job.ops.Type().Shape {
			greatest[axis] = max(greatest[axis], n)
		}
	}
	if varying.Known() {
		return job
	}
	if job.ops = stages.CompileOps(spec.Ops, "output", tensor.Type{DType: tensor.Float32, Shape: varying}, env, faults); job.ops == nil {
		return nil
	}
	job.extendsTo = greatest
	return job
}

// extend gives a prediction's result the job's common shape. The new values count as unknown if the format has a way
// to say so, and are otherwise 0.
func (j *Job) extend(p prediction) prediction {
	shape := p.result.Shape
	if j.extendsTo == nil || shape.Equal(j.extendsTo) {
		return p
	}
	marks := j.format.hasEmptyCells || unknownMark(p.result.DType) != nil
	result, unknown := tensor.New(p.result.DType, j.extendsTo...), slices.Repeat([]bool{marks}, j.extendsTo.Size())
	size, run := p.result.DType.Size(), shape.Last()
	for from := 0; from < shape.Size(); from += run {
		to := movedIndex(from, shape, j.extendsTo)
		copy(result.Data[to*size:], p.result.Data[from*size:][:run*size])
		if clear(unknown[to:][:run]); p.unknown != nil {
			copy(unknown[to:], p.unknown[from:][:run])
		}
	}
	if p.result = result; slices.Contains(unknown, true) {
		p.unknown = unknown
	}
	return p
}

// movedIndex gives the flat index, in a larger shape, of the element that has the same position along each axis.
func movedIndex(index int, from, to tensor.Shape) (moved int) {
	for axis, n := range slices.Backward(from) {
		moved, index = moved+index%n*to[axis+1:].Size(), index/n
	}
	return moved
}
