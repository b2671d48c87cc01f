package program

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
)

// Resize scales images [N, H, W, C] bilinearly, with pixel centres at halves and edges repeated.
type Resize struct{}

func (Resize) String() string                  { return "resize" }
func (Resize) Precision() Precision            { return Move }
func (Resize) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (Resize) Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32); err != nil {
		return nil, err
	}
	if x, y := in[0].Shape, asked.Shape; len(x) != 4 || len(y) != 4 || x[0] != y[0] || x[3] != y[3] {
		return nil, fmt.Errorf("%v and %v are not the same images in two sizes", x, y)
	}
	return floats(asked.Shape), nil
}

// ResizeGrad takes dy of a Resize, and gives dx.
type ResizeGrad struct{}

func (ResizeGrad) String() string                  { return "resize_grad" }
func (ResizeGrad) Precision() Precision            { return Move }
func (ResizeGrad) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (ResizeGrad) Results(in []tensor.Type, dx tensor.Type) ([]tensor.Type, error) {
	return Resize{}.Results(in, dx)
}
