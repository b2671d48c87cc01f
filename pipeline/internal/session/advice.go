package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// precisionAdvice says how to put a card's tensor cores to work, if the spec's precision keeps them idle. Only cuBLASLt
// and cuDNN use them, so there is no advice without those.
func precisionAdvice(info devices.Info, precision string, layers []step.Layer) string {
	var major, minor int
	libraries := false
	for _, feature := range info.Features {
		_, _ = fmt.Sscanf(feature, "compute capability %d.%d", &major, &minor) // The other features set nothing.
		libraries = libraries || strings.HasPrefix(feature, "cuBLAS") || strings.HasPrefix(feature, "cuDNN")
	}
	multiplies := slices.ContainsFunc(layers, func(l step.Layer) bool { return l.FLOPs > 0 && l.Parameters > 0 })
	switch {
	case !libraries || !multiplies:
	case major >= 8 && precision == "float32":
		return "float32 leaves this card's tensor cores idle; set device.precision to tf32, which PyTorch's convolutions use, or to bfloat16, which is faster still"
	case major == 7 && precision != "float16" && !strings.Contains(info.Model, "GTX"): // The GTX 16 series has none.
		return precision + " leaves this card's tensor cores idle, as they take only float16; set device.precision to float16"
	}
	return ""
}
