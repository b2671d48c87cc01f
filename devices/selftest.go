package devices

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/cpu"
	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/devicetest"
	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/internal/device"
)

// Check is the result of comparing one kernel with its reference.
type Check = devicetest.Row

// SelfTest runs every op on a device from List, and compares the results with plain Go's.
//
// On a GPU it checks the own kernels, and then cuBLASLt and cuDNN in each precision. A product that falls back from its
// library fails, although its result is right.
func SelfTest(ctx context.Context, info Info, libraries Libraries, log hclog.Logger) (checks []Check, err error) {
	var index int
	if _, err := fmt.Sscanf(info.Name, info.Kind+":%d", &index); err != nil || info.Kind != CPU && info.Kind != CUDA {
		return nil, fmt.Errorf("%q does not name a device", info.Name)
	}
	if info.Kind == CPU {
		d := cpu.Open(cores.Count())
		defer func() { err = errors.Join(err, d.Close()) }()
		return devicetest.Check(ctx, d)
	}
	t := gpuTest{index: index, options: libraries.cuda(log)}
	err = t.ownKernels(ctx)
	if err == nil && !libraries.OwnKernels {
		err = t.libraries(ctx)
	}
	return t.checks, err
}

// gpuTest opens a card once for each set of options.
type gpuTest struct {
	index   int
	options cuda.Options
	checks  []Check
}

func (t *gpuTest) with(options cuda.Options, test func(device.Device) error) error {
	d, err := cuda.Open(t.index, options)
	if err != nil {
		return err
	}
	return errors.Join(test(d), d.Close())
}

func (t *gpuTest) add(checks []Check, err error) error {
	for _, c := range checks {
		c.OK = c.OK && !cuda.IsFallback(c.Implementation)
		t.checks = append(t.checks, c)
	}
	return err
}

func (t *gpuTest) ownKernels(ctx context.Context) error {
	options := t.options
	options.OwnKernels = true
	return t.with(options, func(d device.Device) error { return t.add(devicetest.Check(ctx, d)) })
}

func (t *gpuTest) libraries(ctx context.Context) error {
	options := t.options
	options.Strict = true
	err := t.with(options, func(d device.Device) error {
		return t.add(devicetest.CheckLibraries(ctx, d, devicetest.Float32))
	})
	if err != nil {
		return err
	}
	options.TF32 = true
	return t.with(options, func(d device.Device) error {
		precisions := []devicetest.Precision{devicetest.TF32, devicetest.Float16}
		if cuda.HasBFloat16(d) {
			precisions = append(precisions, devicetest.BFloat16)
		}
		return t.add(devicetest.CheckLibraries(ctx, d, precisions...))
	})
}
