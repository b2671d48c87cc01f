package cuda

import (
	"fmt"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
)

// kernel is a function's name, and the text of its module.
type kernel struct{ name, module string }

// merge packs tasks into launches for this card.
func (d *gpu) merge(tasks []kernels.Task) []kernels.Launch {
	return kernels.Merge(d.cards[d.index].Capability, tasks...)
}

// load has the driver compile those kernels that the device does not have yet. It needs mu and the card's context.
func (d *gpu) load(launches []kernels.Launch) error {
	for _, l := range launches {
		k := kernel{l.Kernel, l.PTX}
		if _, loaded := d.functions[k]; loaded {
			continue
		}
		if err := d.loadKernel(k); err != nil {
			return fmt.Errorf("loading the kernel %s: %w", k.name, err)
		}
	}
	return nil
}

func (d *gpu) loadKernel(k kernel) (err error) {
	module, loaded := d.modules[k.module]
	if !loaded {
		if module, err = d.driver.LoadModule(k.module); err != nil {
			return err
		}
		d.modules[k.module] = module
	}
	function, err := d.driver.Function(module, k.name)
	if err == nil {
		d.functions[k] = function
	}
	return err
}

// launch queues kernels that are loaded.
func (s *stream) launch(launches []kernels.Launch) error {
	for _, l := range launches {
		if err := s.gpu.driver.Launch(s.handle, s.gpu.functions[kernel{l.Kernel, l.PTX}], l.Grid, ptx.Threads, l.Params); err != nil {
			return fmt.Errorf("launching the kernel %s: %w", l.Kernel, err)
		}
	}
	return nil
}

// Launch merges, loads and queues tasks. It needs mu and the card's context.
func (s *stream) Launch(tasks ...kernels.Task) error {
	launches := s.gpu.merge(tasks)
	if err := s.gpu.load(launches); err != nil {
		return err
	}
	return s.launch(launches)
}

// launchOwn carries a call out with the project's own kernels.
func (s *stream) launchOwn(call kernels.Call) error {
	plan, err := call.Plan()
	if err != nil {
		return err
	}
	return s.Launch(plan.Tasks...)
}
