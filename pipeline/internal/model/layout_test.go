package model_test

import (
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

func TestAConvolutionOfChannelsFirstIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		layers string
		shape  []int
		warns  bool
	}{
		{"{conv2d: 4}", []int{2, 3, 8, 8}, true},
		{"batch_norm, {depthwise_conv2d: {padding: same}}", []int{2, 1, 8, 6}, true},
		{"{conv2d: 4}", []int{2, 8, 8, 3}, false},
		{"{conv2d: {filters: 4, kernel: [1, 3]}}", []int{2, 1, 8, 6}, false},
		{"{conv2d: {filters: 8, kernel: [6, 1]}}, {conv2d: 4}", []int{2, 8, 8, 3}, false},
		{"flatten, {dense: 2}", []int{2, 3, 8, 8}, false},
	} {
		data := steptest.Data{"x": tensor.New(tensor.Float32, c.shape...)}
		got := steptest.New(t, "{loss: {expr: mean(output)}, model: ["+c.layers+"]}", data, step.Settings{}, 2).Warnings
		if warned := len(got) == 1 && got[0].Name == warning.ChannelsFirst; warned != c.warns {
			t.Errorf("%s on %v warns %v", c.layers, c.shape, got)
		}
	}
}
