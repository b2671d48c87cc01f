package cuda_test

import (
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
	"github.com/pipe/pipe/devices/internal/devicetest"
)

func TestSuite(t *testing.T) {
	s := standin.Start(t, "")
	d, err := cuda.Open(0, cuda.Options{DriverPath: s.Path, OwnKernels: true})
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	devicetest.Test(t, d)
}
