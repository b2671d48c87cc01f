package budget

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
	"github.com/pipe/pipe/devices/internal/devicetest"
	"github.com/pipe/pipe/internal/program"
)

// The manual promises compute capability 7.0, and a driver for CUDA 12.1.
func TestSuitePassesAndAssemblesForEachCardOnTheOldestDriver(t *testing.T) {
	onlyInCI(t)
	for _, capability := range capabilities {
		t.Run(fmt.Sprint("sm_", capability), func(t *testing.T) {
			driver := standin.Start(t, fmt.Sprintf("capability=%d driver=12010", capability))
			d, err := cuda.Open(0, cuda.Options{OwnKernels: true, Logger: hclog.NewNullLogger()})
			check(t, err)
			devicetest.Test(t, d)
			var fallbacks []string
			for _, trial := range devicetest.LibraryTrials(program.Target{ConvLibrary: true, Supports: func(*program.Instr) bool { return true }}, devicetest.BFloat16) {
				if p, _ := trial.Program(); strings.HasPrefix(trial.Op.String(), "attention") { // Only cuDNN's checks use these kernels.
					exe, err := d.Load(p)
					check(t, err)
					fallbacks = slices.AppendSeq(fallbacks, maps.Values(exe.Sources()))
				}
			}
			check(t, d.Close())
			modules := append(driver.Modules(), fallbacks...)
			assemble(t, capability, modules)
			t.Logf("ptxas took %d kernels", len(modules))
		})
	}
}
