package program_test

import (
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

func TestMomentsKeepTheirDigitsFarFromZero(t *testing.T) {
	x := tensor.Of([]float32{1, 2, 6, 10001, 10002, 10006}, 2, 3)
	c := optest.Of(program.Moments{From: 1, To: 2}, nil, x)
	reference.Run(c.Op, c.In, c.Out)
	mean, variance := c.Out[0].Float32s(), c.Out[1].Float32s()
	if !slices.Equal(mean, []float32{3, 10003}) || !slices.Equal(variance, []float32{14.0 / 3, 14.0 / 3}) {
		t.Errorf("the means are %v, and the variances %v", mean, variance)
	}
}
