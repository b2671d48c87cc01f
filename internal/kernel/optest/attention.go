package optest

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

// Attention gives a trial of op, and one of its gradient.
func (d *Data) Attention(op program.Attention, s program.AttentionSizes) (forward, backward Trial) {
	queries, keys := tensor.Shape{s.Batch, s.Queries, s.Heads, s.HeadSize}, tensor.Shape{s.Batch, s.Keys, s.KeyHeads, s.HeadSize}
	in := []tensor.Tensor{d.Uniform(-4, 4, queries...), d.Signed(keys...), d.Signed(keys...)}
	if op.Masked {
		in = append(in, d.mask(s.Batch, s.Keys))
	}
	if op.Dropout > 0 {
		in = append(in, d.Whole(0, 1e6).As(tensor.Int32), d.Whole(0, 99).As(tensor.Int32))
	}
	forward = Of(op, nil, in...)
	results := Of(op, nil, in...).Out
	reference.Run(op, in, results)
	backward = Of(program.AttentionGrad(op), nil, slices.Concat(in[:3], []tensor.Tensor{results[0], d.Signed(queries...), results[1]}, in[3:])...)
	forward.Tolerance, backward.Tolerance = Tolerance{Limit: 4e-6, Floor: 1}, Tolerance{Limit: 2e-5, Floor: 1}
	return forward, backward
}

// mask leaves out keys here and there, and padding at both ends, which may be all of a sample.
func (d *Data) mask(samples, keys int) tensor.Tensor {
	mask := d.Whole(-1, 4, samples, keys)
	for row := range slices.Chunk(mask.Float32s(), keys) {
		padding := d.Whole(-float32(keys), float32(keys), 2).Float32s()
		clear(row[:max(0, int(padding[0]))])
		clear(row[keys-max(0, int(padding[1])):])
	}
	return mask
}
