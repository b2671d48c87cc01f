package onnx

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipe/pipe/internal/tensor"
)

// This file encodes the few messages that an export needs by hand. The Go modules that have ONNX's generated types keep
// them internal, are no longer released, or need a newer Go than this project does (github.com/gomlx/compute-onnx).

// The versions that files declare, both of ONNX 1.13.
const (
	irVersion    = 8
	opsetVersion = 18
	// The domain of ONNX's operators for tables, which a file declares only if it uses them.
	mlDomain  = "ai.onnx.ml"
	mlVersion = 3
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
	text: 8,
}

// text stands for ONNX's strings, which no tensor of pipe's holds.
const text = tensor.Invalid

func modelProto(graph message, metadata []message, usesML bool) message {
	const irVersionField, producerField, graphField, opsetField, metadataField = 1, 2, 7, 8, 14
	const domainField, versionField = 1, 2
	opsets := []message{message{}.text(domainField, "").number(versionField, opsetVersion)}
	if usesML {
		opsets = append(opsets, message{}.text(domainField, mlDomain).number(versionField, mlVersion))
	}
	return message{}.number(irVersionField, irVersion).text(producerField, "pipe").
		bytes(graphField, graph).bytes(opsetField, opsets...).bytes(metadataField, metadata...)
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

// inML puts a node into the mlDomain.
func (m message) inML() message {
	const domainField = 7
	return m.text(domainField, mlDomain)
}

// attribute takes a message for a graph.
func attribute[T int | float32 | string | []int | []string | message](name string, value T) message {
	const nameField, floatField, intField, stringField, graphField, intsField, stringsField, typeField = 1, 2, 3, 4, 6, 8, 9, 20
	const floatType, intType, stringType, graphType, intsType, stringsType = 1, 2, 3, 5, 7, 8
	m := message{}.text(nameField, name)
	switch value := any(value).(type) {
	case int:
		m = m.number(intField, value).number(typeField, intType)
	case string:
		m = m.text(stringField, value).number(typeField, stringType)
	case float32:
		m = protowire.AppendFixed32(protowire.AppendTag(m, floatField, protowire.Fixed32Type), math.Float32bits(value))
		m = m.number(typeField, floatType)
	case message:
		m = m.bytes(graphField, value).number(typeField, graphType)
	case []string:
		m = m.text(stringsField, value...).number(typeField, stringsType)
	case []int:
		m = m.numbers(intsField, value).number(typeField, intsType)
	}
	return m
}

func tensorProto(name string, t tensor.Tensor) message {
	const dimsField, typeField, nameField, dataField = 1, 2, 8, 9
	return message{}.numbers(dimsField, t.Shape).number(typeField, dataTypes[t.DType]).text(nameField, name).bytes(dataField, t.Data)
}

// valueInfoProto names each Unknown axis batch. With freeSize, those after the first get names of their own.
func valueInfoProto(name string, t tensor.Type, freeSize bool) message {
	const nameField, typeField = 1, 2
	const tensorField, elementField, shapeField = 1, 1, 2
	const dimField, lengthField, symbolField = 1, 1, 2
	var shape message
	for axis, length := range t.Shape {
		switch {
		case length != tensor.Unknown:
			shape = shape.bytes(dimField, message{}.number(lengthField, length))
		case axis > 0 && freeSize:
			shape = shape.bytes(dimField, message{}.text(symbolField, fmt.Sprint(name, "_axis_", axis)))
		default:
			shape = shape.bytes(dimField, message{}.text(symbolField, "batch"))
		}
	}
	tensorType := message{}.number(elementField, dataTypes[t.DType]).bytes(shapeField, shape)
	return message{}.text(nameField, name).bytes(typeField, message{}.bytes(tensorField, tensorType))
}
