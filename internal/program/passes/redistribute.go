package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// as gives the member's buffer for a value in a placement that is not partial. It reuses an earlier conversion on the same
// stage, but gathers a weight afresh for the backward pass, so that it need not be kept.
func (d *distributor) as(v program.Value, to placement) *program.Buffer {
	from, here := d.find(v.Buffer), d.b.Origin
	if from.equal(to) {
		return from.buffer
	}
	for _, h := range d.converted[v.Buffer] {
		if h.equal(to) && h.origin.Stage == here.Stage && (h.origin.Backward == here.Backward || here.Backward && v.Region == program.Arena) {
			return h.buffer
		}
	}
	var result program.Value
	switch {
	case !to.IsWhole():
		result = d.partOf(program.Value{Buffer: d.as(v, placement{}), Shape: v.Shape}, to.Split)
	case from.partial:
		result = d.exchange(program.AllReduce, program.Value{Buffer: from.buffer, Shape: v.Shape}, v.Shape...)
	default:
		result = d.gather(from)
	}
	d.converted[v.Buffer] = append(d.converted[v.Buffer], held{to, result.Buffer, here})
	return result.Buffer
}

func (d *distributor) exchange(kind program.ExchangeKind, x program.Value, shape ...int) program.Value {
	d.exchanges++
	return d.b.Emit(program.Exchange{Kind: kind, Over: d.Over, Members: d.Members, Number: d.exchanges}, tensor.Type{Shape: shape}, x)[0]
}

func (d *distributor) partOf(whole program.Value, s program.Split) program.Value {
	if whole.DType != tensor.Float32 {
		whole = d.b.Emit(program.Map{Formula: program.Identity()}, tensor.Type{}, whole)[0]
	}
	return cutOut(&d.b, whole.Reshape(s.Rows, whole.Len/s.Rows), []int{0, s.Bounds[d.Member]}, s.Rows, s.Len(d.Member)/s.Rows)
}

// gather pads the parts to one size, since a collective takes no others. A member whose part is full copies it all the same,
// so that the passes find the same program on each.
func (d *distributor) gather(from held) program.Value {
	widths := make([]int, d.Members)
	for i := range widths {
		widths[i] = from.Len(i) / from.Rows
	}
	own, widest := program.Value{Buffer: from.buffer, Shape: tensor.Shape{from.Rows, widths[d.Member]}}, slices.Max(widths)
	if slices.Min(widths) == widest {
		all := d.exchange(program.AllGather, own, d.Members, from.Rows, widest)
		if from.Rows == 1 {
			return all
		}
		return d.b.Emit(program.Permute{Axes: []int{1, 0, 2}}, tensor.Type{}, all)[0]
	}
	all := d.exchange(program.AllGather, cutOut(&d.b, own, []int{0, 0}, from.Rows, widest), d.Members*from.Rows, widest)
	var parts []program.Value
	for i, width := range widths {
		parts = append(parts, cutOut(&d.b, all, []int{i * from.Rows, 0}, from.Rows, width))
	}
	return d.b.Emit(program.Concat{Axis: 1}, tensor.Type{}, parts...)[0]
}

// cutOut gives a part of x, with zeros where that reaches beyond it.
func cutOut(b *program.Builder, x program.Value, start []int, shape ...int) program.Value {
	return b.Emit(program.Slice{Start: start}, tensor.Type{Shape: shape}, x)[0]
}
