package tfrecord

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipe/pipe/internal/tensor"
)

// The fields of a TensorProto. Its shape is {repeated dim = 2}, and each dim is {size = 1}.
const (
	tensorDType   protowire.Number = 1
	tensorShape   protowire.Number = 2
	tensorContent protowire.Number = 4
	tensorFloats  protowire.Number = 5
	tensorDoubles protowire.Number = 6
	tensorInts    protowire.Number = 7
	tensorInt64s  protowire.Number = 10
	tensorBools   protowire.Number = 11
	tensorHalves  protowire.Number = 13

	shapeDim protowire.Number = 2
)

// dtypes is indexed by TensorFlow's DataType.
var dtypes = map[uint64]tensor.DType{
	1: tensor.Float32, 2: tensor.Float64, 3: tensor.Int32, 4: tensor.Uint8, 5: tensor.Int16, 6: tensor.Int8,
	9: tensor.Int64, 10: tensor.Bool, 17: tensor.Uint16, 19: tensor.Float16, 22: tensor.Uint32,
}

var errNotTensor = errors.New("the bytes are not those of tf.io.serialize_tensor; for plain values, set decode: raw")

// ParseTensor reads a TensorProto, as tf.io.serialize_tensor writes it. The result's data may point into the message,
// and is then not aligned. Its shape is appended to shape.
func ParseTensor(message []byte, shape tensor.Shape) (tensor.Tensor, error) {
	var dtype uint64
	var data, varints []byte
	err := eachField(message, func(number protowire.Number, value []byte) (err error) {
		switch number {
		case tensorDType:
			dtype, _ = protowire.ConsumeVarint(value)
		case tensorShape:
			shape, err = appendDims(shape, value)
		case tensorContent, tensorFloats, tensorDoubles: // Packed floats are laid out as the content is.
			data = value
		case tensorInts, tensorInt64s, tensorBools, tensorHalves:
			varints = value
		}
		return err
	})
	t := tensor.Tensor{Type: tensor.Type{DType: dtypes[dtype], Shape: shape}, Data: data}
	switch {
	case err != nil || dtype == 0:
		return t, errNotTensor
	case t.DType == tensor.Invalid:
		return t, fmt.Errorf("the tensor has TensorFlow's type number %d, which is not read; cast it to float32 or int64 before you serialize it", dtype)
	case varints != nil:
		t.Data = unpackVarints(varints, t.DType.Size())
	}
	if !fills(len(t.Data), t.Type) {
		return t, errNotTensor
	}
	return t, nil
}

// fills reports whether a tensor of type t has this many bytes. The product is a float, so that it cannot overflow.
func fills(bytes int, t tensor.Type) bool {
	size := float64(t.DType.Size())
	for _, n := range t.Shape {
		size *= float64(n)
	}
	return size == float64(bytes)
}

func appendDims(shape tensor.Shape, message []byte) (tensor.Shape, error) {
	const maxRank, maxLength = 32, 1 << 30
	err := eachField(message, func(number protowire.Number, dim []byte) error {
		if number != shapeDim {
			return nil
		}
		var length uint64
		err := eachFirstField(dim, func(value []byte) error {
			length, _ = protowire.ConsumeVarint(value)
			return nil
		})
		if shape = append(shape, int(length)); length > maxLength || len(shape) > maxRank {
			return errNotTensor
		}
		return err
	})
	return shape, err
}

// unpackVarints stores each varint in size bytes. It stops at one that is damaged.
func unpackVarints(packed []byte, size int) (data []byte) {
	for {
		value, n := protowire.ConsumeVarint(packed)
		if n < 0 {
			return data
		}
		data, packed = binary.LittleEndian.AppendUint64(data, value)[:len(data)+size], packed[n:]
	}
}
