package cuda

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
)

// miscompiler is a driver whose compiler turns each multiplication of floats into an addition.
type miscompiler struct{ driver.Driver }

func (m miscompiler) LoadModule(text string) (driver.Module, error) {
	return m.Driver.LoadModule(strings.ReplaceAll(text, "mul.rn.f32", "add.rn.f32"))
}

// firstAlloc opens a card and allocates a mebibyte on it. It gives the number of kernels that this ran.
func firstAlloc(t *testing.T, standIn *standin.Driver, settings string, miscompile bool) (kernels int, err error) {
	const bytes = 1 << 20
	standIn.Configure(settings)
	d, err := Open(0, Options{OwnKernels: true, CheckKernels: true})
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	if miscompile {
		d.(*gpu).driver = miscompiler{d.(*gpu).driver}
	}
	if _, err = d.Alloc(bytes); err == nil && (d.PeakBytes() != bytes || standIn.Count("peak_bytes") != bytes) {
		t.Errorf("the peak is %d, and %d at the driver", d.PeakBytes(), standIn.Count("peak_bytes"))
	}
	return standIn.Count("kernel"), err
}

func TestKernelsAreCheckedOnceForEachDriverAndCard(t *testing.T) {
	standIn := standin.Start(t, "")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, c := range []struct {
		settings string
		checks   bool
	}{{"", true}, {"", false}, {"driver=12010", true}, {"capability=70", true}, {"capability=70", false}} {
		if kernels, err := firstAlloc(t, standIn, c.settings, false); err != nil || (kernels > 0) != c.checks {
			t.Errorf("with %q, %d kernels ran, and the error is %v", c.settings, kernels, err)
		}
	}
}

func TestFailedCheckIsNotRemembered(t *testing.T) {
	standIn := standin.Start(t, "")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for range 2 {
		if _, err := firstAlloc(t, standIn, "", true); err == nil || !strings.Contains(err.Error(), "wrong results with this driver; update") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestCheckNeedsNoCache(t *testing.T) {
	file := filepath.Join(t.TempDir(), "not a folder")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	standIn := standin.Start(t, "")
	t.Setenv("XDG_CACHE_HOME", file)
	for range 2 {
		if kernels, err := firstAlloc(t, standIn, "", false); err != nil || kernels == 0 {
			t.Errorf("%d kernels ran, and the error is %v", kernels, err)
		}
	}
}
