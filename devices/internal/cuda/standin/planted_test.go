package standin_test

import (
	"errors"
	"regexp"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Each fault is planted by editing the text of a real kernel, which passes as it was generated.
func TestCatchesFaultsPlantedInGeneratedKernels(t *testing.T) {
	floats := func(c *card, shape ...int) kernels.Operand {
		t := tensor.Type{DType: tensor.Float32, Shape: shape}
		return kernels.Operand{Type: t, Address: c.alloc(t.Bytes())}
	}
	moments := func(c *card) kernels.Call {
		x, mean, variance := floats(c, 3, 4096), floats(c, 3), floats(c, 3)
		return kernels.Call{Op: program.Moments{From: 1, To: 2}, In: []kernels.Operand{x}, Out: []kernels.Operand{mean, variance}}
	}
	copying := func(c *card) kernels.Call {
		x, y := floats(c, 8192), floats(c, 8192)
		return kernels.Call{Op: program.Map{Formula: optest.Input(0)}, In: []kernels.Operand{x}, Out: []kernels.Operand{y}}
	}
	const vectorStore = `(st\.global\.v4\.b32 \[%\w+)\+0\](.*)`
	for name, test := range map[string]struct {
		call               func(*card) kernels.Call
		old, edit, finding string
	}{
		"a missing barrier":        {moments, `bar\.sync 0;`, "", "a read of shared memory"},
		"a misaligned vector load": {copying, `(ld\.global\.nc\.v4\.b32 .*)\+0\]`, "$1+4]", "a misaligned access of 16 bytes"},
		"a write past the end":     {copying, vectorStore, "$1+16]$2", "out of bounds: a write of 16 bytes at offset 32768"},
		"a write to a neighbour's": {copying, vectorStore, "$0 $1+-16]$2", "race: a write of global memory"},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t)
			l := kernels.Merge(90, must(test.call(c).Plan()).Tasks...)[0]
			run := func(text string) error {
				return errors.Join(c.Launch(c.stream, must(c.load(text)), l.Grid, ptx.Threads, l.Params), c.SyncStream(c.stream))
			}
			c.want(run(l.PTX), "")
			c.standin.Expect(test.finding)
			if run(regexp.MustCompile(test.old).ReplaceAllString(l.PTX, test.edit)) == nil {
				t.Errorf("the edited kernel ran:\n%s", l.PTX)
			}
		})
	}
}
