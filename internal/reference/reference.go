// Package reference defines every op of a program in the plainest Go. It is the oracle that the fast back ends
// are tested against, so it is slow, and sums in float64.
package reference

import (
	"fmt"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Run applies op to in, and stores its results in out.
func Run(op program.Op, in, out []tensor.Tensor) {
	switch op := op.(type) {
	case program.Map:
		tensor.Convert(out[0], tensor.Of(evaluate(op.Formula, in, out[0].Shape)))
	case program.Reduce:
		for i, part := range op.Parts {
			store(out[i], reduce(op, part, in))
		}
	case program.Iota:
		store(out[0], positions(op, out[0].Shape))
	case program.LogSoftmax:
		store(out[0], logSoftmax(in[0]))
	case program.MatMul:
		finish(out[0], matMul(op, in[0], in[1], out[0].Shape), op.Epilogue, in[2:])
	case program.Conv:
		finish(out[0], conv(op, in[0], in[1], out[0].Shape), op.Epilogue, in[2:])
	case program.ConvInputGrad:
		finish(out[0], convInputGrad(op, in[0], in[1], out[0].Shape), op.Epilogue, in[2:])
	case program.ConvKernelGrad:
		store(out[0], convKernelGrad(op, in[0], in[1], out[0].Shape))
	case program.Attention:
		attention(op, in, out)
	case program.AttentionGrad:
		attentionGrad(op, in, out)
	case program.Pool:
		store(out[0], pool(op, in[0], out[0].Shape))
	case program.MaxPoolGrad:
		store(out[0], maxPoolGrad(op, in[0], in[1]))
	case program.MaxPoolArgmax:
		store(out[0], pool(program.Pool{Window: op.Window}, in[0], out[0].Shape))
		store(out[1], poolArgmax(op, in[0], out[0].Shape))
	case program.MaxUnpool:
		store(out[0], maxUnpool(op, in[0], in[1], out[0].Shape))
	case program.AvgPoolGrad:
		store(out[0], avgPoolGrad(op, in[0], out[0].Shape))
	case program.Resize:
		store(out[0], resize(in[0], out[0].Shape))
	case program.ResizeGrad:
		store(out[0], resizeGrad(in[0], out[0].Shape))
	case program.Slice:
		store(out[0], slice(op, in[0], out[0].Shape))
	case program.Concat:
		store(out[0], concat(op, in))
	case program.Permute:
		store(out[0], permute(op, in[0]))
	case program.Gather:
		store(out[0], gather(in[0], in[1]))
	case program.Scatter:
		store(out[0], scatter(in[0], in[1], out[0].Shape))
	case program.Coalesce:
		coalesce(op, in, out)
	case program.Random:
		store(out[0], uniform(op, in[0], in[1], out[0].Shape))
	case program.Round:
		round(op, in, out[0])
	case program.Accumulate:
		store(out[0], accumulate(in[0], out[0]))
	case program.Update:
		update(op, in, out)
	case program.SparseUpdate:
		gradient := tensor.Of(scatter(in[0], in[5], out[0].Shape), out[0].Shape...)
		update(op.Dense, append([]tensor.Tensor{gradient}, in[1:5]...), out)
	case program.Composite:
		decomposed(op, in, out)
	default:
		panic(fmt.Sprintf("reference: unknown op %T", op))
	}
}

// decomposed runs an op as the simpler ones that it is declared to equal.
func decomposed(op program.Composite, in, out []tensor.Tensor) {
	data := map[*program.Buffer][]byte{}
	inputs := make([]program.Value, len(in))
	for i, t := range in {
		inputs[i] = program.Temporary(t.Type)
		data[inputs[i].Buffer] = t.Data
	}
	find := func(v program.Value) tensor.Tensor {
		if data[v.Buffer] == nil {
			data[v.Buffer] = tensor.Alloc(v.Bytes())
		}
		return tensor.Tensor{Type: v.Type(), Data: data[v.Buffer]}
	}
	var b program.Builder
	results := op.Decompose(&b, inputs)
	runAll(b.Instrs, find)
	for i, result := range results {
		tensor.Convert(out[i], find(result))
	}
}

// RunProgram runs every instruction of p over regions held in host memory.
func RunProgram(p *program.Program, regions *[program.Regions][]byte) {
	runAll(p.Instrs, func(v program.Value) tensor.Tensor { return v.In(regions) })
}

func runAll(instrs []program.Instr, find func(program.Value) tensor.Tensor) {
	tensors := func(values []program.Value) []tensor.Tensor {
		found := make([]tensor.Tensor, len(values))
		for i, v := range values {
			found[i] = find(v)
		}
		return found
	}
	for _, instr := range instrs {
		Run(instr.Op, tensors(instr.In), tensors(instr.Out))
	}
}

// load copies a tensor's values, whatever their type.
func load(t tensor.Tensor) []float64 { return tensor.View[float64](t.As(tensor.Float64).Data) }

func store(dst tensor.Tensor, values []float64) { tensor.Convert(dst, tensor.Of(values)) }
