package cuda

import (
	"cmp"
	"fmt"
	"math"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// trial says where a library's plan is checked. That happens before a program's first run and within its memory,
// so it needs none beyond what was planned: operands in an arena that holds nothing yet stay where they are, and
// the others get a place in scratch.
type trial struct {
	places       [3]int // of both factors and the result, in scratch, or inPlace
	scratchBytes int
}

const inPlace = -1

func newTrial(instr program.Instr, workspace int, spareArena bool) trial {
	t := trial{scratchBytes: tensor.Align(workspace)}
	for i, v := range []program.Value{instr.In[0], instr.In[1], instr.Out[0]} {
		if t.places[i] = inPlace; !spareArena || v.Region != program.Arena {
			t.places[i] = t.scratchBytes
			t.scratchBytes += tensor.Align(v.Bytes())
		}
	}
	return t
}

// startsEmpty reports whether the program reads nothing in the arena that it has not written.
func startsEmpty(p *program.Program) bool {
	written := map[*program.Buffer]bool{}
	for _, instr := range p.Instrs {
		for _, v := range instr.In {
			if v.Region == program.Arena && !written[v.Buffer] {
				return false
			}
		}
		for _, v := range instr.Out {
			written[v.Buffer] = true
		}
	}
	return true
}

// call is the bare product of an instruction, moved to the trial's places.
func (t trial) call(instr program.Instr, a addresses) kernels.Call {
	call := a.call(instr)
	call.Op, _ = splitEpilogue(call.Op)
	call.In = call.In[:2]
	for i, operand := range []*kernels.Operand{&call.In[0], &call.In[1], &call.Out[0]} {
		if t.places[i] != inPlace {
			operand.Address = a.scratch + uintptr(t.places[i])
		}
	}
	return call
}

// check gives a step's plan its verdict, by comparing it with the own kernel on noise. An error is the card's.
func (s *stream) check(step step, a addresses) error {
	call, key := step.trial.call(step.Instr, a), random.Seed(0)
	if err := cmp.Or(s.Launch(kernels.Noise(call.In[0], key.With(0)), kernels.Noise(call.In[1], key.With(1))), s.launchOwn(call)); err != nil {
		return err
	}
	want, err := s.sample(call.Out[0])
	if err != nil {
		return err
	}
	failure := s.rehearse(step.product, call)
	got, err := s.sample(call.Out[0])
	if err != nil {
		return err
	}
	step.product.verdict = trusted
	if failure = cmp.Or(failure, s.gpu.compare(got, want)); failure != nil {
		step.product.verdict = rejected
		s.gpu.warnOfFallback(step.Instr, fmt.Errorf("%s: %w", step.product.Name(), failure))
	}
	return nil
}

// rehearse runs a plan directly, which lets the library load its code, and then over NaN from a graph, as a step will.
func (s *stream) rehearse(p *product, call kernels.Call) error {
	const nan = 0xffffffff
	d, out := s.gpu, call.Out[0]
	if err := cmp.Or(p.Queue(s, call), d.driver.Fill(s.handle, out.Address, nan, out.Shape.Size())); err != nil {
		return err
	}
	graph, err := d.capture(func(on *stream) error { return p.Queue(on, call) })
	if err != nil {
		return err
	}
	return cmp.Or(d.driver.LaunchGraph(s.handle, graph), d.driver.SyncStream(s.handle), d.driver.DestroyGraph(graph))
}

// sample reads all of a small tensor, and of a large one stretches from end to end.
func (s *stream) sample(x kernels.Operand) ([]float32, error) {
	const stretches, length = 64, 4096
	size := x.Shape.Size()
	values := make([]float32, min(size, stretches*length))
	var err error
	for first := 0; first < len(values); first += length {
		from := first + (size-len(values))*(first/length)/(stretches-1)
		stretch := tensor.Bytes(values[first:min(first+length, len(values))])
		err = cmp.Or(err, s.gpu.driver.Download(s.handle, stretch, x.Address+uintptr(from*x.DType.Size())))
	}
	return values, cmp.Or(err, s.gpu.driver.SyncStream(s.handle))
}

// compare allows for rounding. A wrong layout, padding or stride gives an error of about the size of the values.
func (d *gpu) compare(got, want []float32) error {
	limit := 3e-4
	if d.policy.TF32 {
		limit = 1e-2
	}
	worst, largest := 0.0, 1.0 // factors lie in [-1, 1), so a lone sum that cancels is no measure of the error
	for i, w := range want {
		worst, largest = max(worst, math.Abs(float64(got[i]-w))), max(largest, math.Abs(float64(w)))
	}
	if worst <= limit*largest {
		return nil
	}
	return fmt.Errorf("it differs from the own kernel by %.3g, on values up to %.3g", worst, largest)
}
