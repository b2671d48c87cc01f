package cuda

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// checkKernels compares a few generated kernels with the reference, unless this build has passed on this driver and
// card before. It runs before the device's first allocation, and so adds nothing to the memory that a run needs.
func (d *gpu) checkKernels() error {
	record, err := d.recordPath()
	if err == nil {
		if _, err := os.Stat(record); err == nil {
			return nil
		}
	}
	for _, trial := range sampleTrials() {
		if err := d.change(func() error { return d.try(trial) }); err != nil {
			return fmt.Errorf("checking the kernels on cuda:%d before their first use: %v: %w", d.index, trial.Op, err)
		}
	}
	if err == nil {
		err = cmp.Or(os.MkdirAll(filepath.Dir(record), 0o755), os.WriteFile(record, nil, 0o644))
	}
	if err != nil {
		d.log.Debug("the kernels passed their check, but will be checked again next time", "reason", err)
	}
	return nil
}

// recordPath is the empty file that says that the kernels have passed. A build is known by its size and time, which
// also tells apart builds that have no version.
func (d *gpu) recordPath() (string, error) {
	cache, cacheErr := os.UserCacheDir()
	path, pathErr := os.Executable()
	build, err := os.Stat(path)
	if err := cmp.Or(cacheErr, pathErr, err); err != nil {
		return "", err
	}
	release, _ := os.ReadFile("/proc/driver/nvidia/version") // where it is hidden, the CUDA version has to do
	card := d.cards[d.index]
	key := sha256.Sum256(fmt.Append(release, d.version, card.Name, card.Capability, build.Size(), build.ModTime().UnixNano()))
	return filepath.Join(cache, "pipe", "checked-kernels", fmt.Sprintf("%x", key[:16])), nil
}

// sampleTrials use most kinds of instruction that kernels are made of: wide accesses, conversions, approximate
// functions, shuffles, shared memory, masks and 64-bit integers.
func sampleTrials() []optest.Trial {
	data, shape := optest.Data{Key: random.Seed(0)}, tensor.Shape{1, 12, 12, 64}
	x, y := optest.Input(0), optest.Input(1)
	formula := optest.Call(program.Div, optest.Call(program.Erf, x), optest.Call(program.Sqrt, optest.Call(program.Exp, y)))
	window := program.NewWindow([]int{3, 3}, []int{2, 2}, []int{1, 1}, []int{1, 1})
	trials := []optest.Trial{
		optest.Of(program.Map{Formula: formula}, nil, data.Signed(shape...).As(tensor.Float16), data.Whole(0, 3, 64).As(tensor.Uint8)),
		optest.Of(program.Moments{To: 3}, nil, data.Uniform(1, 3, shape...).As(tensor.BFloat16)),
		optest.Of(program.MaxPoolArgmax{Window: window}, tensor.Shape{1, 6, 6, 64}, data.Spoiled(50, shape...)),
		{Op: program.Transpose(2), In: []tensor.Tensor{data.Signed(72, 64)}, Out: optest.Blank(tensor.BFloat16, 64, 72)},
		data.Rounding(tensor.Float16, 2000),
	}
	for i := range trials {
		trials[i].Limit = 1e-5
	}
	return trials
}

// try runs a trial in memory of its own. It needs mu and the card's context.
func (d *gpu) try(trial optest.Trial) (err error) {
	p, regions := trial.Program()
	e, s := &executable{gpu: d}, &stream{gpu: d, handle: d.setup}
	plan, err := e.call(p.Instrs[0], apart).Plan()
	if err != nil {
		return err
	}
	bytes := plan.ScratchBytes
	for _, data := range regions {
		bytes += len(data)
	}
	start, err := d.driver.Alloc(bytes)
	if err != nil {
		return d.explainFull(err, bytes)
	}
	defer func() { err = cmp.Or(err, d.driver.Free(start)) }()

	a := addresses{scratch: start}
	for i, data := range regions {
		a.regions[i], a.scratch = a.scratch, a.scratch+uintptr(len(data))
	}
	copyRegions := func(transfer func(at uintptr, data []byte) error) (err error) {
		for i, data := range regions {
			if len(data) > 0 {
				err = cmp.Or(err, transfer(a.regions[i], data))
			}
		}
		return err
	}
	if err := cmp.Or(
		copyRegions(func(at uintptr, data []byte) error { return d.driver.Upload(s.handle, at, data) }),
		s.launchOwn(e.call(p.Instrs[0], a)),
		copyRegions(func(at uintptr, data []byte) error { return d.driver.Download(s.handle, data, at) }),
		d.driver.SyncStream(s.handle),
	); err != nil {
		return err
	}
	if trial.Distance(regions) <= trial.Limit {
		return nil
	}
	return errors.New("its kernel gives wrong results with this driver; update the driver, or use --device cpu, " +
		"and report the table of `pipe devices --selftest`")
}
