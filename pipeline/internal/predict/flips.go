package predict

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// task is a prediction that takes several passes through the model. Its passes are asked for in order, and joined in
// order, perhaps by two goroutines at once. All its tensors have a batch axis.
type task interface {
	passes() int
	// input gives the model's fields, which are valid until the next call.
	input(pass int) []tensor.Tensor
	// join takes each head's output, which it may change. After the last pass it gives the result.
	join(pass int, outputs []tensor.Tensor) []tensor.Tensor
}

// wholeBatch is the task of one pass.
type wholeBatch struct{ fields []tensor.Tensor }

func (*wholeBatch) passes() int                                         { return 1 }
func (b *wholeBatch) input(int) []tensor.Tensor                         { return b.fields }
func (*wholeBatch) join(_ int, outputs []tensor.Tensor) []tensor.Tensor { return outputs }

// flipper runs each pass of another task once for each combination of flips, and averages the outputs.
type flipper struct {
	inner task
	job   *Job
	field int // the model's input. Any field that has its size is flipped with it.

	plain, flipped []tensor.Tensor
	unflipped      tensor.Tensor
	mean           mean
}

func (j *Job) flipped(inner task, field int) task {
	if len(j.flips) == 1 {
		return inner
	}
	return &flipper{inner: inner, job: j, field: field, mean: mean{heads: j.heads}}
}

func (f *flipper) passes() int { return f.inner.passes() * len(f.job.flips) }

func (f *flipper) input(pass int) []tensor.Tensor {
	axes := f.job.flips[pass%len(f.job.flips)]
	if axes == nil {
		f.plain = f.inner.input(pass / len(f.job.flips))
		return f.plain
	}
	if f.flipped == nil {
		f.flipped = make([]tensor.Tensor, len(f.plain))
	}
	size := f.plain[f.field].Shape[:2+slices.Max(f.job.spec.Flips)]
	for i, field := range f.plain {
		if len(field.Shape) >= max(len(size), 3) && field.Shape[:len(size)].Equal(size) {
			flip(&f.flipped[i], field, axes)
		} else {
			f.flipped[i] = field
		}
	}
	return f.flipped
}

func (f *flipper) join(pass int, outputs []tensor.Tensor) []tensor.Tensor {
	combination := pass % len(f.job.flips)
	for i, output := range outputs {
		if axes := f.job.flips[combination]; axes != nil && f.job.heads[i].dense {
			flip(&f.unflipped, output, axes)
			output = f.unflipped
		}
		f.mean.add(i, output, combination == 0)
	}
	if combination < len(f.job.flips)-1 {
		return nil
	}
	return f.inner.join(pass/len(f.job.flips), f.mean.of(len(f.job.flips)))
}

// flip sets dst, whose memory it reuses, to a batch with some axes of each sample reversed.
func flip(dst *tensor.Tensor, src tensor.Tensor, axes []int) {
	if !dst.Equal(src.Type) {
		*dst = tensor.New(src.DType, src.Shape...)
	}
	last := 1 + slices.Max(axes)
	run := src.Shape[last+1:].Size() * src.DType.Size()
	var copyFrom func(axis, to, from int)
	copyFrom = func(axis, to, from int) {
		n, reversed := src.Shape[axis], slices.Contains(axes, axis-1)
		for i := range n {
			j := i
			if reversed {
				j = n - 1 - i
			}
			if axis < last {
				copyFrom(axis+1, to*n+i, from*n+j)
			} else {
				copy(dst.Data[(to*n+i)*run:][:run], src.Data[(from*n+j)*run:])
			}
		}
	}
	copyFrom(0, 0, 0)
}

// mean averages the outputs of each head. A classifier's are averaged as probabilities.
type mean struct {
	heads []*head
	sums  []tensor.Tensor
}

// add adds a head's output, which it changes.
func (m *mean) add(head int, output tensor.Tensor, first bool) {
	if m.sums == nil {
		m.sums = make([]tensor.Tensor, len(m.heads))
	}
	sum := &m.sums[head]
	if !sum.Equal(output.Type) {
		*sum = tensor.New(tensor.Float32, output.Shape...)
	} else if first {
		clear(sum.Data)
	}
	values, total := output.Float32s(), sum.Float32s()
	m.heads[head].probabilities(values)
	for i, v := range values {
		total[i] += v
	}
}

// of gives the mean of so many outputs, which is valid until the next add.
func (m *mean) of(count int) []tensor.Tensor {
	for head, sum := range m.sums {
		values := sum.Float32s()
		for i := range values {
			values[i] /= float32(count)
		}
		m.heads[head].Link.Logits(values)
	}
	return m.sums
}

func (h *head) probabilities(values []float32) { h.Link.Probabilities(values, h.Shapes[0].Last()) }
