package session

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
)

func TestALongModelIsSummarized(t *testing.T) {
	for pattern, want := range map[string]string{
		"net.%d.up": "first [0] 1, net [19] 19, net [38] 19, last [39] 1",
		"dense_%d":  "first [0] 1, dense_1 to dense_19 [19] 19, dense_20 to dense_38 [38] 19, last [39] 1",
	} {
		layers := make([]step.Layer, 40)
		for i := range layers {
			layers[i] = step.Layer{Name: fmt.Sprintf(pattern, i), Shape: tensor.Shape{i}, Parameters: 1, Stage: i / 20}
		}
		layers[0].Name, layers[39].Name = "first", "last"
		var lines []string
		for _, layer := range summarize(layers) {
			lines = append(lines, fmt.Sprint(layer.Name, " ", layer.Shape, layer.Parameters))
		}
		if got := strings.Join(lines, ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
