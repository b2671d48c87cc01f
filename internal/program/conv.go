package program

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Convolution describes the convolution of x [N, ..., C] with a kernel [taps..., C/Groups, F] into y [N, ..., F].
type Convolution struct {
	Window
	Groups int
	// FiltersFirst has the kernel stored as [F, taps..., C/Groups], as cuDNN takes it.
	FiltersFirst bool
}

// KernelShape is the shape of the kernel between x and y.
func (c Convolution) KernelShape(x, y tensor.Shape) tensor.Shape {
	filter := slices.Concat(c.Size[5-len(x):], []int{x.Last() / c.Groups})
	if c.FiltersFirst {
		return slices.Concat([]int{y.Last()}, filter)
	}
	return append(filter, y.Last())
}

func (c Convolution) check(x, kernel, y tensor.Shape) error {
	if err := c.Window.check(x, y); err != nil {
		return err
	}
	if c.Groups < 1 || x.Last()%c.Groups != 0 || y.Last()%c.Groups != 0 || !kernel.Equal(c.KernelShape(x, y)) {
		return fmt.Errorf("a kernel of %v in %d groups does not take %v to %v", kernel, c.Groups, x, y)
	}
	return nil
}

func convFLOPs(kernel, y tensor.Type) int {
	return 2 * kernel.Shape.Size() * (y.Shape.Size() / y.Shape.Last())
}

var errTwoFactors = errors.New("it needs two factors")

// Conv takes x and the kernel, and gives y.
type Conv struct {
	Convolution
	Epilogue Epilogue
}

func (c Conv) String() string                { return "conv" + c.Epilogue.suffix() }
func (Conv) Precision() Precision            { return Product }
func (Conv) FLOPs(in, out []tensor.Type) int { return convFLOPs(in[1], out[0]) }
func (c Conv) epilogue() Epilogue            { return c.Epilogue }
func (c Conv) withEpilogue(e Epilogue) Op    { c.Epilogue = e; return c }

func (c Conv) Results(in []tensor.Type, y tensor.Type) ([]tensor.Type, error) {
	if len(in) < 2 {
		return nil, errTwoFactors
	}
	if err := c.check(in[0].Shape, in[1].Shape, y.Shape); err != nil {
		return nil, err
	}
	return c.Epilogue.results(in, y.Shape)
}

// ConvInputGrad takes dy and the kernel, and gives dx. It is also the transposed convolution.
type ConvInputGrad struct {
	Convolution
	Epilogue Epilogue
}

func (c ConvInputGrad) String() string              { return "conv_input_grad" + c.Epilogue.suffix() }
func (ConvInputGrad) Precision() Precision          { return Product }
func (ConvInputGrad) FLOPs(in, _ []tensor.Type) int { return convFLOPs(in[1], in[0]) }
func (c ConvInputGrad) epilogue() Epilogue          { return c.Epilogue }
func (c ConvInputGrad) withEpilogue(e Epilogue) Op  { c.Epilogue = e; return c }

func (c ConvInputGrad) Results(in []tensor.Type, dx tensor.Type) ([]tensor.Type, error) {
	if len(in) < 2 {
		return nil, errTwoFactors
	}
	if err := c.check(dx.Shape, in[1].Shape, in[0].Shape); err != nil {
		return nil, err
	}
	return c.Epilogue.results(in, dx.Shape)
}

// ConvKernelGrad takes x and dy, and gives the gradient of the kernel.
type ConvKernelGrad struct{ Convolution }

func (ConvKernelGrad) String() string                  { return "conv_kernel_grad" }
func (ConvKernelGrad) Precision() Precision            { return Product }
func (ConvKernelGrad) FLOPs(in, out []tensor.Type) int { return convFLOPs(out[0], in[1]) }

func (c ConvKernelGrad) Results(in []tensor.Type, kernel tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32, tensor.Float32); err != nil {
		return nil, err
	}
	return floats(kernel.Shape), c.check(in[0].Shape, kernel.Shape, in[1].Shape)
}
