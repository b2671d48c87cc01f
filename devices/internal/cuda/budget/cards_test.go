package budget

import (
	"fmt"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
	"github.com/pipe/pipe/devices/internal/devicetest"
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
			check(t, d.Close())
			modules := driver.Modules()
			assemble(t, capability, modules)
			t.Logf("ptxas took %d kernels", len(modules))
		})
	}
}
