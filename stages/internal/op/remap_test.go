package op

import (
	"math"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestRemapRefusesAValueThatItDoesNotList(t *testing.T) {
	for want, in := range map[string]tensor.Tensor{
		"found 44,":  tensor.Of([]uint8{0, 44}, 2), // 300 wraps round to 44
		"found 0.5,": tensor.Of([]float32{0, 0.5}, 2),
		"found NaN,": tensor.Of([]float64{math.NaN()}),
	} {
		_, err := runOnce(t, mustCompile(t, "remap: {values: {0: 1, 300: 2}}", field("x", in)).NewRunner(false), 0, in)
		if err == nil || !strings.Contains(err.Error(), `remap of field "x" `+want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
