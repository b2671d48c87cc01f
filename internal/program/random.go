package program

import (
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Random takes two Int32 scalars, step and place, and fills its result [N, ...] from [0, 1):
// element i of sample n is Key.With(step).With(place+n).Float32(i).
type Random struct{ Key random.Key }

func (Random) String() string                  { return "random" }
func (Random) Precision() Precision            { return Fixed }
func (Random) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (Random) Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	if len(asked.Shape) == 0 {
		return nil, errors.New("its result needs a batch axis")
	}
	return floats(asked.Shape), expect(in, tensor.Int32, tensor.Int32)
}

// Round is stochastic rounding. It takes x and the Int32 scalars step and place, and stores x in a 16-bit type without
// bias. Element i goes to its neighbour further from zero if Key.With(step).With(place).Float32(i) is below the share of
// the gap between its neighbours that it has crossed. Beyond the type's largest finite value it rounds to the nearest.
type Round struct{ Key random.Key }

func (Round) String() string                  { return "round" }
func (Round) Precision() Precision            { return Fixed }
func (Round) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (Round) Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32, tensor.Int32, tensor.Int32); err != nil {
		return nil, err
	}
	if !IsHalf(asked.DType) {
		return nil, fmt.Errorf("it cannot round to %v", asked.DType)
	}
	return []tensor.Type{{DType: asked.DType, Shape: in[0].Shape}}, nil
}
