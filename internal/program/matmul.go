package program

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// MatMul multiplies a [..., M, K] by b [..., K, N], either of which may be stored transposed.
// The leading axes of each are the result's, or are absent: that matrix then serves the whole batch.
type MatMul struct {
	TransposeA, TransposeB bool
	Epilogue               Epilogue
}

func (m MatMul) String() string             { return "matmul" + m.Epilogue.suffix() }
func (MatMul) Precision() Precision         { return Product }
func (m MatMul) epilogue() Epilogue         { return m.Epilogue }
func (m MatMul) withEpilogue(e Epilogue) Op { m.Epilogue = e; return m }

func (m MatMul) FLOPs(in, out []tensor.Type) int {
	_, _, depth := matrices(in[0].Shape, m.TransposeA)
	return 2 * out[0].Shape.Size() * depth
}

func (m MatMul) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if len(in) < 2 || len(in[0].Shape) < 2 || len(in[1].Shape) < 2 {
		return nil, errors.New("it needs two matrices")
	}
	batch, rows, depthA := matrices(in[0].Shape, m.TransposeA)
	batchB, depthB, columns := matrices(in[1].Shape, m.TransposeB)
	if len(batch) == 0 {
		batch = batchB
	}
	if depthA != depthB || len(batchB) > 0 && !batch.Equal(batchB) {
		return nil, fmt.Errorf("the factors %v and %v do not fit", in[0].Shape, in[1].Shape)
	}
	return m.Epilogue.results(in, slices.Concat(batch, tensor.Shape{rows, columns}))
}

// matrices takes the shape of a factor apart.
func matrices(s tensor.Shape, transposed bool) (batch tensor.Shape, rows, columns int) {
	batch, rows, columns = s[:len(s)-2], s[len(s)-2], s.Last()
	if transposed {
		return batch, columns, rows
	}
	return batch, rows, columns
}
