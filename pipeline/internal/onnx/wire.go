package onnx

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipe/pipe/internal/tensor"
)

// This file encodes the few messages that an export needs by hand. The Go modules that have ONNX's generated types keep
// them internal, are no longer released, or need a newer Go than this project does (github.com/gomlx/compute-onnx).

// The versions that files declare, both of ONNX 1.13.
const (
	irVersion    = 8
	opsetVersion = 18
)

// message is an encoded protocol buffer. The functions that make one each follow a message of onnx.proto, and name
// its fields by their numbers there.
type message []byte

func (m message) number(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) numbers(field protowire.Number, values []int) message {
	for _, value := range values {
		m = m.number(field, value)
	}
	return m
}

func (m message) bytes(field protowire.Number, values ...message) message {
	for _, value := range values {
		m = protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
	}
	return m
}

func (m message) text(field protowire.Number, values ...string) message {
	for _, value := range values {
		m = m.bytes(field, message(value))
	}
	return m
}

// dataTypes holds the numbers of TensorProto.DataType.
var dataTypes = map[tensor.DType]int{
	tensor.Float32: 1, tensor.Uint8: 2, tensor.Int8: 3, tensor.Uint16: 4, tensor.Int16: 5, tensor.Int32: 6,
	tensor.Int64: 7, tensor.Bool: 9, tensor.Float16: 10, tensor.Float64: 11, tensor.Uint32: 12, tensor.BFloat16: 16,
}

func modelProto(graph message, metadata []message) message {
	const irVersionField, producerField, graphField, opsetField, metadataField = 1, 2, 7, 8, 14
	const domainField, versionField = 1, 2
	opset := message{}.text(domainField, "").number(versionField, opsetVersion)
	return message{}.number(irVersionField, irVersion).text(producerField, "pipe").
		bytes(graphField, graph).bytes(opsetField, opset).bytes(metadataField, metadata...)
}

func entryProto(key, value string) message {
	const keyField, valueField = 1, 2
	return message{}.text(keyField, key).text(valueField, value)
}

func graphProto(name string, nodes, initializers, inputs []message, output message) message {
	const nodeField, nameField, initializerField, inputField, outputField = 1, 2, 5, 11, 12
	return message{}.bytes(nodeField, nodes...).text(nameField, name).
		bytes(initializerField, initializers...).bytes(inputField, inputs...).bytes(outputField, output)
}

// nodeProto names a node after its one output.
func nodeProto(op string, inputs []string, output string, attributes ...message) message {
	const inputField, outputField, nameField, opField, attributeField = 1, 2, 3, 4, 5
	return message{}.text(inputField, inputs...).text(outputField, output).text(nameField, output).
		text(opField, op).bytes(attributeField, attributes...)
}

func attribute[T int | string | []int](name string, value T) message {
	const nameField, intField, stringField, intsField, typeField = 1, 3, 4, 8, 20
	const intType, stringType, intsType = 2, 3, 7
	m := message{}.text(nameField, name)
	switch value := any(value).(type) {
	case int:
		m = m.number(intField, value).number(typeField, intType)
	case string:
		m = m.text(stringField, value).number(typeField, stringType)
	case []int:
		m = m.numbers(intsField, value).number(typeField, intsType)
	}
	return m
}

func tensorProto(name string, t tensor.Tensor) message {
	const dimsField, typeField, nameField, dataField = 1, 2, 8, 9
	return message{}.numbers(dimsField, t.Shape).number(typeField, dataTypes[t.DType]).text(nameField, name).bytes(dataField, t.Data)
}

// valueInfoProto names each Unknown axis batch.
func valueInfoProto(name string, t tensor.Type) message {
	const nameField, typeField = 1, 2
	const tensorField, elementField, shapeField = 1, 1, 2
	const dimField, lengthField, symbolField = 1, 1, 2
	var shape message
	for _, length := range t.Shape {
		if length == tensor.Unknown {
			shape = shape.bytes(dimField, message{}.text(symbolField, "batch"))
		} else {
			shape = shape.bytes(dimField, message{}.number(lengthField, length))
		}
	}
	tensorType := message{}.number(elementField, dataTypes[t.DType]).bytes(shapeField, shape)
	return message{}.text(nameField, name).bytes(typeField, message{}.bytes(tensorField, tensorType))
}
