package cuda

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
)

var errLosesNaN = errors.New("it turns NaN into a number")

// check tries a step's routes until one agrees with the own kernel, and warns of a fallback. An error is the card's.
//
// It works on the step's own operands, and so needs no memory on the card beyond what was planned.
func (s *stream) check(step step, call kernels.Call) error {
	p := step.delegation.product
	if len(p.routes) > 0 {
		restore, err := s.setAside(step, call)
		if err != nil {
			return err
		}
		if err := cmp.Or(s.dropBadRoutes(step, call), restore()); err != nil {
			return err
		}
	}
	if p.checked = true; p.fault != nil {
		instead := "the own kernel"
		if step.delegation.usesLibrary() {
			instead = "the library's bare product"
		}
		s.gpu.log.Warn("falling back to "+instead, "op", step.instr.Op.String(), "layer", step.instr.Layer, "reason", p.fault, warning.Key, warning.LibraryFallback)
	}
	return nil
}

// setAside copies to the host those operands that hold something, such as weights and the batch.
func (s *stream) setAside(step step, call kernels.Call) (restore func() error, err error) {
	saved, operands := map[uintptr][]byte{}, slices.Concat(call.In, call.Out)
	for i, v := range slices.Concat(step.instr.In, step.instr.Out) {
		if address := operands[i].Address; v.Region != program.Arena || !step.delegation.spareArena {
			saved[address] = make([]byte, v.Bytes())
			err = cmp.Or(err, s.gpu.driver.Download(s.handle, saved[address], address), s.gpu.driver.SyncStream(s.handle))
		}
	}
	return func() (err error) {
		for address, data := range saved {
			err = cmp.Or(err, s.gpu.driver.Upload(s.handle, address, data))
		}
		return err
	}, err
}

func (s *stream) dropBadRoutes(step step, call kernels.Call) error {
	for p := step.delegation.product; len(p.routes) > 0; p.routes = p.routes[1:] {
		r := p.routes[0]
		fault, err := s.tryOnNoise(r, step, call)
		if fault == nil && err == nil {
			fault, err = s.tryOnNaN(r, call)
		}
		switch {
		case fault == nil || err != nil:
			return err
		case errors.Is(fault, errLosesNaN) && len(p.routes) > 1:
			// Neither library promises that its epilogues keep NaN, so this is no fault of theirs.
			s.gpu.log.Debug("a generated kernel will apply an epilogue", "op", step.instr.Op.String(), "reason", fault)
		default:
			p.fault = fmt.Errorf("%s: %w", r.plan.Name(), fault)
		}
	}
	return nil
}

// tryOnNoise compares a route with the own kernel. A fault is the route's, and an error the card's.
func (s *stream) tryOnNoise(r route, step step, call kernels.Call) (fault, err error) {
	if err := cmp.Or(s.fillWithNoise(step, call), s.launchOwn(call)); err != nil {
		return nil, err
	}
	want := make([][]float32, len(call.Out))
	for i, out := range call.Out {
		if want[i], err = s.sample(out); err != nil {
			return nil, err
		}
	}
	limit, least := 3e-4, 1.0 // Factors lie in [-1, 1), so a lone sum that cancels is no measure of the error.
	if s.gpu.policy.TF32 || call.Out[0].DType != tensor.Float32 {
		limit = 2e-2
	}
	if isAttention(call.Op) { // Its results are means, and so much smaller than their terms.
		least = 0
	}
	fault = s.rehearse(r, call)
	for i, out := range call.Out {
		got, err := s.sample(out)
		if err != nil {
			return nil, err
		}
		fault = cmp.Or(fault, compare(got, want[i], limit, least))
	}
	return fault, nil
}

// fillWithNoise gives the inputs values in [-1, 1). A bias gets values as large as the sums, which would otherwise hide it.
func (s *stream) fillWithNoise(step step, call kernels.Call) (err error) {
	key := random.Seed(0)
	for i, in := range call.In {
		err = cmp.Or(err, s.Launch(kernels.Noise(in, key.With(i))))
	}
	if steps, simple := step.instr.SimpleEpilogue(); !simple || !steps.Bias || err != nil {
		return err
	}
	depth := step.instr.FLOPs() / 2 / call.Out[0].Shape.Size()
	bias := make([]float32, call.In[2].Shape.Size())
	for i := range bias {
		bias[i] = (2*key.Float32(i) - 1) * float32(math.Sqrt(float64(depth))) / 2
	}
	return s.gpu.driver.Upload(s.handle, call.In[2].Address, tensor.Of(bias, len(bias)).As(call.In[2].DType).Data)
}

// rehearse runs a route directly, which lets the library load its code, and then over zeros from a graph, as a step will.
func (s *stream) rehearse(r route, call kernels.Call) error {
	d, err := s.gpu, r.queue(s, call)
	for _, out := range call.Out {
		err = cmp.Or(err, d.driver.Zero(s.handle, out.Address, out.Bytes()))
	}
	if err != nil {
		return err
	}
	graph, err := d.capture(func(on *stream) error { return r.queue(on, call) })
	if err != nil {
		return err
	}
	return cmp.Or(d.driver.LaunchGraph(s.handle, graph), d.driver.SyncStream(s.handle), d.driver.DestroyGraph(graph))
}

// tryOnNaN plants NaN at the start of the first factor, and wants to see it in the library's result. A ReLU that is
// computed as max(x, 0) gives 0 for NaN on a GPU, and would hide a run that has diverged.
func (s *stream) tryOnNaN(r route, call kernels.Call) (fault, err error) {
	const mostBytes = 1 << 20
	nans := bytes.Repeat([]byte{0xff}, min(call.In[0].Bytes(), mostBytes)) // NaN in every float type
	if err := s.gpu.driver.Upload(s.handle, call.In[0].Address, nans); err != nil {
		return nil, err
	}
	fault = r.queueLibrary(s, call)
	got, err := s.sample(call.Out[0])
	if fault == nil && !slices.ContainsFunc(got, func(v float32) bool { return math.IsNaN(float64(v)) }) {
		fault = errLosesNaN
	}
	return fault, err
}

// sample reads all of a small tensor, and of a large one stretches from end to end.
func (s *stream) sample(x kernels.Operand) ([]float32, error) {
	const stretches, length = 64, 4096
	size, each := x.Shape.Size(), x.DType.Size()
	count := min(size, stretches*length)
	values := tensor.New(x.DType, count)
	var err error
	for first := 0; first < count; first += length {
		from := first + (size-count)*(first/length)/(stretches-1)
		stretch := values.Data[first*each : min(first+length, count)*each]
		err = cmp.Or(err, s.gpu.driver.Download(s.handle, stretch, x.Address+uintptr(from*each)))
	}
	if err = cmp.Or(err, s.gpu.driver.SyncStream(s.handle)); err != nil {
		return nil, err
	}
	return values.As(tensor.Float32).Float32s(), nil
}

// compare allows an error of limit times the largest value, or times least if that is more. A wrong layout, padding or
// stride gives one of about the size of the values.
func compare(got, want []float32, limit, least float64) error {
	worst, largest := 0.0, least
	for i, w := range want {
		worst, largest = max(worst, math.Abs(float64(got[i]-w))), max(largest, math.Abs(float64(w)))
	}
	if worst <= limit*largest {
		return nil
	}
	return fmt.Errorf("it differs from the own kernel by %.3g, on values up to %.3g", worst, largest)
}
