package cores_test

import (
	"runtime"
	"testing"

	"github.com/pipe/pipe/internal/cores"
)

func TestThereIsOneSpareForAsLongAsAnyoneHoldsIt(t *testing.T) {
	count := runtime.GOMAXPROCS(0)
	check := func(spare int) {
		t.Helper()
		if got := runtime.GOMAXPROCS(0); got != count+spare || cores.Count() != count {
			t.Errorf("Go has %d processors and Count gives %d; want %d and %d", got, cores.Count(), count+spare, count)
		}
	}
	first, second := cores.Spare(), cores.Spare()
	check(1)
	first()
	check(1)
	second()
	check(0)
}
