package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/pipe/pipe/internal/format/jsonrows"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// modelVersion is the one version that a model has.
const modelVersion = "1"

// headerLength says where the JSON ends in a body that goes on with binary tensors.
const headerLength = "Inference-Header-Content-Length"

var dataTypes = map[tensor.DType]string{
	tensor.Bool: "BOOL", tensor.Uint8: "UINT8", tensor.Uint16: "UINT16", tensor.Uint32: "UINT32", tensor.Int8: "INT8", tensor.Int16: "INT16",
	tensor.Int32: "INT32", tensor.Int64: "INT64", tensor.Float16: "FP16", tensor.Float32: "FP32", tensor.Float64: "FP64",
}

// wireTensor is a tensor's metadata, an input, a request for an output, or an output.
type wireTensor struct {
	Name       string          `json:"name"`
	DataType   string          `json:"datatype"`
	Shape      []int           `json:"shape"`
	Parameters parameters      `json:"parameters,omitzero"`
	Data       json.RawMessage `json:"data,omitempty"`
}

type parameters struct {
	BinarySize   *int  `json:"binary_data_size,omitempty"`
	Binary       *bool `json:"binary_data,omitempty"`
	BinaryOutput bool  `json:"binary_data_output,omitempty"`
	// These belong to extensions that the server does not have, and would change what an answer means.
	Classification int    `json:"classification,omitempty"`
	SharedMemory   string `json:"shared_memory_region,omitempty"`
}

type inferRequest struct {
	ID         string       `json:"id"`
	Parameters parameters   `json:"parameters"`
	Inputs     []wireTensor `json:"inputs"`
	Outputs    []wireTensor `json:"outputs"`
}

type inferResponse struct {
	Model   string       `json:"model_name"`
	Version string       `json:"model_version"`
	ID      string       `json:"id,omitempty"`
	Outputs []wireTensor `json:"outputs"`
}

func (s *server) ofModel(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.PathValue("name") != s.model.Name() || cmp.Or(r.PathValue("version"), modelVersion) != modelVersion {
			return refuse(http.StatusNotFound, "there is no such model; this server has %q, in version %s", s.model.Name(), modelVersion)
		}
		return h(w, r)
	}
}

func (s *server) describeServer(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, map[string]any{"name": "pipe", "version": s.options.Version, "extensions": []string{"binary_tensor_data"}})
}

func (s *server) describeModel(w http.ResponseWriter, _ *http.Request) error {
	batched := func(fields []result.FieldType) (tensors []wireTensor) {
		for _, f := range fields {
			tensors = append(tensors, wireTensor{Name: f.Name, DataType: dataTypes[f.DType], Shape: append([]int{-1}, f.Shape...)})
		}
		return tensors
	}
	return reply(w, map[string]any{
		"name": s.model.Name(), "versions": []string{modelVersion}, "platform": "pipe", "inputs": batched(s.inputs), "outputs": batched(s.outputs),
	})
}

func (s *server) infer(w http.ResponseWriter, r *http.Request, body []byte) error {
	request, inputs, err := s.decode(body, r.Header.Get(headerLength))
	if err != nil {
		return usage.Wrap(err)
	}
	outputs, err := s.model.Infer(r.Context(), inputs)
	if err != nil {
		return err
	}
	response, parts := inferResponse{Model: s.model.Name(), Version: modelVersion, ID: request.ID}, [][]byte{nil}
	for _, asked := range request.Outputs {
		output := outputs[slices.IndexFunc(outputs, func(f result.Field) bool { return f.Name == asked.Name })]
		sent := wireTensor{Name: output.Name, DataType: dataTypes[output.DType], Shape: output.Shape}
		if *cmp.Or(asked.Parameters.Binary, &request.Parameters.BinaryOutput) {
			sent.Parameters.BinarySize, parts = new(len(output.Data)), append(parts, output.Data)
		} else if sent.Data, err = (result.Array{Tensor: tensor.Of(output.Float32s(), output.Shape.Size())}).MarshalJSON(); err != nil {
			return err
		}
		response.Outputs = append(response.Outputs, sent)
	}
	if len(parts) == 1 {
		return reply(w, response)
	}
	if parts[0], err = json.Marshal(response); err != nil {
		return err
	}
	w.Header().Set(headerLength, strconv.Itoa(len(parts[0])))
	send(w, http.StatusOK, "application/octet-stream", parts...)
	return nil
}

// decode reads a request, and lists all the outputs in it if it asks for none.
func (s *server) decode(body []byte, jsonLength string) (request inferRequest, inputs []result.Field, err error) {
	end, err := strconv.Atoi(cmp.Or(jsonLength, strconv.Itoa(len(body))))
	if err != nil || end < 0 || end > len(body) {
		return request, nil, fmt.Errorf("%s must be a number of bytes up to the body's %d", headerLength, len(body))
	}
	if err := json.Unmarshal(body[:end], &request); err != nil {
		return request, nil, fmt.Errorf("the request is not valid JSON of the protocol: %w", err)
	}
	if err := s.checkOutputs(&request); err != nil {
		return request, nil, err
	}
	if len(request.Inputs) > len(s.inputs) {
		return request, nil, fmt.Errorf("the request has %d inputs, but the model has %d", len(request.Inputs), len(s.inputs))
	}
	binary := body[end:]
	for _, input := range request.Inputs {
		t, err := input.decode(&binary)
		if err != nil {
			return request, nil, fmt.Errorf("the input %.60q: %w", input.Name, err)
		}
		inputs = append(inputs, result.Field{Name: input.Name, Tensor: t})
	}
	if len(binary) > 0 {
		return request, nil, fmt.Errorf("%d bytes are left after the binary data of the inputs", len(binary))
	}
	return request, inputs, nil
}

func (s *server) checkOutputs(request *inferRequest) error {
	var names []string
	all := len(request.Outputs) == 0
	for _, output := range s.outputs {
		if names = append(names, output.Name); all {
			request.Outputs = append(request.Outputs, wireTensor{Name: output.Name})
		}
	}
	for i, asked := range request.Outputs {
		switch {
		case !slices.Contains(names, asked.Name):
			return fmt.Errorf("the model has no output %.60q%s", asked.Name, schema.Suggest(asked.Name, names))
		case slices.ContainsFunc(request.Outputs[:i], func(t wireTensor) bool { return t.Name == asked.Name }):
			return fmt.Errorf("the output %s is asked for twice", asked.Name)
		case asked.Parameters.Classification != 0 || asked.Parameters.SharedMemory != "":
			return errors.New("this server has no extension for classification or shared memory; POST /predict names the classes")
		}
	}
	return nil
}

// decode takes the values from the tensor's JSON, or from the start of the binary data. It allocates only once it knows
// that they are there.
func (in *wireTensor) decode(binary *[]byte) (t tensor.Tensor, err error) {
	for dtype, name := range dataTypes {
		if name == in.DataType {
			t.DType = dtype
		}
	}
	const mostAxes = 16
	switch t.Shape = in.Shape; {
	case t.DType == tensor.Invalid:
		return t, fmt.Errorf("%.20q is not a datatype that a model takes, such as FP32", in.DataType)
	case len(in.Shape) == 0 || len(in.Shape) > mostAxes || slices.Min(in.Shape) < 1 || t.Check() != nil:
		return t, errors.New("its shape must list the samples and then each axis, all of length 1 or more")
	case in.Parameters.BinarySize == nil:
		return in.decodeJSON(t.Type)
	case *in.Parameters.BinarySize != t.Bytes():
		return t, fmt.Errorf("its binary_data_size is %d, but %v takes %d bytes", *in.Parameters.BinarySize, t.Type, t.Bytes())
	case len(*binary) < t.Bytes():
		return t, fmt.Errorf("it needs %d bytes of binary data, but only %d are left after the %s", t.Bytes(), len(*binary), headerLength)
	}
	t = tensor.New(t.DType, t.Shape...)
	*binary = (*binary)[copy(t.Data, *binary):]
	if t.DType == tensor.Bool && slices.Max(t.Data) > 1 {
		return t, errors.New("a BOOL must be 0 or 1")
	}
	return t, nil
}

func (in *wireTensor) decodeJSON(t tensor.Type) (tensor.Tensor, error) {
	var values []float64
	nested, err := jsonrows.Flatten(in.Data, func(text []byte) error {
		value, err := strconv.ParseFloat(string(text), 64)
		if t.DType == tensor.Bool && (text[0] == 't' || text[0] == 'f') {
			value, err = map[byte]float64{'t': 1}[text[0]], nil
		}
		if values = append(values, value); err != nil {
			return fmt.Errorf("%.40s is not a number", text)
		}
		return nil
	})
	switch {
	case err != nil:
		return tensor.Tensor{}, err
	case len(values) != t.Shape.Size():
		return tensor.Tensor{}, fmt.Errorf("its data has %d values, but its shape %v takes %d", len(values), t.Shape, t.Shape.Size())
	case len(nested) > 2 && !nested.Equal(t.Shape):
		return tensor.Tensor{}, fmt.Errorf("its data is nested as %v, but its shape is %v", nested, t.Shape)
	}
	converted := tensor.Of(values, t.Shape...).As(t.DType)
	for i, held := range tensor.View[float64](converted.As(tensor.Float64).Data) {
		if held != values[i] && (!t.DType.IsFloat() || math.IsInf(held, 0)) {
			return tensor.Tensor{}, fmt.Errorf("%s cannot hold %v", in.DataType, values[i])
		}
	}
	return converted, nil
}
