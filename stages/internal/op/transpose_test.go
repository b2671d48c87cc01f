package op

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

func TestTransposeMovesEachValueToItsPlace(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range 60 {
		axes, shape := rng.Perm(1+trial%4), tensor.Shape{}
		for range axes {
			shape = append(shape, 1+rng.IntN(19))
		}
		in := noise([]tensor.DType{tensor.Uint8, tensor.Int16, tensor.Float32, tensor.Int64, tensor.Float16}[trial%5], shape...)
		got := apply(t, "{transpose: "+strings.ReplaceAll(fmt.Sprint(axes), " ", ",")+"}", in, 1)[0]
		values, want := floats(in), make([]float32, shape.Size())
		for i, v := range values {
			to := 0
			for _, axis := range axes {
				to = to*shape[axis] + i/shape[axis+1:].Size()%shape[axis]
			}
			want[to] = v
		}
		if got.DType != in.DType || got.Shape[0] != shape[axes[0]] || !slices.Equal(floats(got), want) {
			t.Fatalf("%v by %v gave %v with other values", in.Type, axes, got.Type)
		}
	}
}

func TestTransposeNeedsEachAxisOnce(t *testing.T) {
	in := field("x", tensor.New(tensor.Uint8, 2, 3, 4))
	if got := mustCompile(t, "{transpose: [-1, 0, 1]}", in).Out[0].Type.Shape; !got.Equal(tensor.Shape{4, 2, 3}) {
		t.Errorf("got %v", got)
	}
	for _, axes := range []string{"[0, 2, 3, 1]", "[1, 1, 0]", "[1, 0]", "[1, 2, 3]", "[-4, 1, 2]", "[]"} {
		if _, c := compile(t, "{transpose: "+axes+"}", in); len(c.Faults.Errors()) != 1 {
			t.Errorf("%s: got %v", axes, c.Faults.Errors())
		}
	}
}
