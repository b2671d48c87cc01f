package cuda

import (
	"cmp"
	"fmt"
	"math"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// check gives a step's plan its verdict, by comparing it with the own kernel on noise. An error is the card's.
func (s *stream) check(step step, call kernels.Call) error {
	call, key := step.trial(call), random.Seed(0)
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

// rehearse runs a plan directly, which lets the library load its code, and then over zeros from a graph, as a step will.
func (s *stream) rehearse(p *product, call kernels.Call) error {
	d, out := s.gpu, call.Out[0]
	if err := cmp.Or(p.Queue(s, call), d.driver.Zero(s.handle, out.Address, out.Bytes())); err != nil {
		return err
	}
	graph, err := d.capture(func(on *stream) error { return p.Queue(on, call) })
	if err != nil {
		return err
	}
	return cmp.Or(d.driver.LaunchGraph(s.handle, graph), d.driver.SyncStream(s.handle), d.driver.DestroyGraph(graph))
}

// sample reads all of a small tensor, and of a large one stretches from end to end.
func (s *stream) sample(x kernels.Operand) (tensor.Tensor, error) {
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
	return values, cmp.Or(err, s.gpu.driver.SyncStream(s.handle))
}

// compare allows for rounding. A wrong layout, padding or stride gives an error of about the size of the values.
func (d *gpu) compare(got, want tensor.Tensor) error {
	limit := 3e-4
	if d.policy.TF32 || want.DType != tensor.Float32 {
		limit = 2e-2
	}
	worst, largest := 0.0, 1.0 // factors lie in [-1, 1), so a lone sum that cancels is no measure of the error
	gots := got.As(tensor.Float32).Float32s()
	for i, w := range want.As(tensor.Float32).Float32s() {
		worst, largest = max(worst, math.Abs(float64(gots[i]-w))), max(largest, math.Abs(float64(w)))
	}
	if worst <= limit*largest {
		return nil
	}
	return fmt.Errorf("it differs from the own kernel by %.3g, on values up to %.3g", worst, largest)
}
