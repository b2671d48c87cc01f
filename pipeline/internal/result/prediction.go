package result

import (
	"math"
	"strconv"

	"github.com/pipe/pipe/internal/tensor"
)

// Predictions is what a model answered for some inputs.
type Predictions struct {
	Predictions []Prediction `json:"predictions"`
	Saved       []string     `json:"saved,omitempty"` // the files and folders that were written
}

// Prediction is a model's answer for one sample.
type Prediction struct {
	// Sample is its file, its row's id or number, or its text.
	Sample string `json:"sample"`
	// Class is the likeliest one, by its name or else its number, if the model gives one class for a sample. For a language
	// model it is the next token.
	Class       *string  `json:"class"`
	Probability *float64 `json:"probability"`
	// Top has the likeliest classes, if several were asked for. Labels has those above one half, if a sample can have several.
	Top    []ClassProbability `json:"top,omitempty"`
	Labels []string           `json:"labels,omitzero"`
	// Output is the last layer's, after predict.unscale and predict.ops. Outputs has each of predict.outputs, by its name.
	Output  Array            `json:"output"`
	Outputs map[string]Array `json:"outputs,omitempty"`
}

// ClassProbability is one class of a Prediction.
type ClassProbability struct {
	Class       string  `json:"class"`
	Probability float64 `json:"probability"`
}

// Array is a tensor that is written in JSON as nested arrays. It is null if it has no data, as for a sample that was
// skipped, and so is any value that is not finite.
type Array struct{ tensor.Tensor }

// MarshalJSON implements json.Marshaler.
func (a Array) MarshalJSON() ([]byte, error) {
	if a.Data == nil {
		return []byte("null"), nil
	}
	bits := 64
	if a.DType.IsFloat() && a.DType != tensor.Float64 {
		bits = 32
	}
	return appendArray(nil, tensor.View[float64](a.As(tensor.Float64).Data), a.Shape, bits), nil
}

func appendArray(text []byte, values []float64, shape tensor.Shape, bits int) []byte {
	if len(shape) == 0 {
		if v := values[0]; v == math.Trunc(v) && math.Abs(v) < 1e15 {
			return strconv.AppendInt(text, int64(v), 10)
		} else if !math.IsNaN(v) && !math.IsInf(v, 0) {
			return strconv.AppendFloat(text, v, 'g', -1, bits)
		}
		return append(text, "null"...)
	}
	text = append(text, '[')
	for i := range shape[0] {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendArray(text, values[i*shape[1:].Size():], shape[1:], bits)
	}
	return append(text, ']')
}
