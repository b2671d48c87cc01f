package tfrecord

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipe/pipe/internal/format/table"
)

// The messages, with their fields' numbers:
//
//	Example  {Features features = 1}
//	Features {map<string, Feature> feature = 1}, whose entries are {key = 1, value = 2}
//	Feature  {oneof: BytesList = 1, FloatList = 2, Int64List = 3}, each {repeated value = 1}
const (
	bytesList protowire.Number = iota + 1
	floatList
	int64List
)

var (
	errNotExample = errors.New("the record is not a tf.train.Example")
	errWide       = fmt.Errorf("the record is over the limit of %d features", table.MaxColumns)
)

func (f Format) parseExample(example []byte, row *table.Row) error {
	row.Reset(len(f))
	row.Scratch = row.Scratch[:0]
	err := eachFeature(example, func(key, feature []byte) error {
		row.Scratch = append(row.Scratch, key)
		for i, wanted := range f {
			if wanted.Key != string(key) {
				continue
			}
			var err error
			if row.Columns[i], err = appendValues(row.Columns[i][:0], feature); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, wanted := range f {
		if wanted.Optional && len(row.Columns[i]) == 0 {
			row.Add(i, table.Cell{})
		}
	}
	return f.checkKeys(row.Scratch)
}

func (f Format) checkKeys(keys [][]byte) error {
	for _, wanted := range f {
		if wanted.Optional || slices.ContainsFunc(keys, func(key []byte) bool { return string(key) == wanted.Key }) {
			continue
		}
		missing := &table.NoColumnError{Noun: "feature", Name: wanted.Key, Advice: "if only some records lack it, give the field the option missing"}
		for _, key := range keys {
			missing.Names = append(missing.Names, string(key))
		}
		return missing
	}
	return nil
}

func eachFeature(example []byte, visit func(key, feature []byte) error) error {
	count := 0
	return eachFirstField(example, func(features []byte) error {
		return eachFirstField(features, func(entry []byte) error {
			var parts [3][]byte
			err := eachField(entry, func(number protowire.Number, value []byte) error {
				if int(number) < len(parts) {
					parts[number] = value
				}
				return nil
			})
			if count++; err != nil {
				return errNotExample
			} else if count > table.MaxColumns {
				return errWide
			}
			return visit(parts[1], parts[2])
		})
	})
}

// appendValues reads a Feature. Numbers may be packed or not: either way they are a run of values.
func appendValues(cells []table.Cell, feature []byte) ([]table.Cell, error) {
	err := eachField(feature, func(kind protowire.Number, list []byte) error {
		return eachFirstField(list, func(run []byte) error {
			for first := kind == bytesList; first || len(run) > 0; first = false {
				cell, n := firstValue(kind, run)
				switch {
				case n < 0:
					return errNotExample
				case len(cells) == table.MaxValues:
					return table.ErrLongRecord
				}
				cells, run = append(cells, cell), run[n:]
			}
			return nil
		})
	})
	return cells, err
}

// firstValue gives a value and its size, which is negative if there is none.
func firstValue(kind protowire.Number, run []byte) (table.Cell, int) {
	switch kind {
	case bytesList:
		return table.Cell{Kind: table.Bytes, Data: run}, len(run)
	case floatList:
		bits, n := protowire.ConsumeFixed32(run)
		return table.Cell{Kind: table.Float, Float: float64(math.Float32frombits(bits))}, n
	case int64List:
		bits, n := protowire.ConsumeVarint(run)
		return table.Cell{Kind: table.Int, Int: int64(bits)}, n
	}
	return table.Cell{}, -1
}

// eachFirstField visits each value of a message's field 1.
func eachFirstField(message []byte, visit func(value []byte) error) error {
	return eachField(message, func(number protowire.Number, value []byte) error {
		if number != 1 {
			return nil
		}
		return visit(value)
	})
}

// eachField visits the bytes of each of a message's values, without any length before them.
func eachField(message []byte, visit func(number protowire.Number, value []byte) error) error {
	for len(message) > 0 {
		number, kind, tag := protowire.ConsumeTag(message)
		if tag < 0 {
			return errNotExample
		}
		size := protowire.ConsumeFieldValue(number, kind, message[tag:])
		if size < 0 {
			return errNotExample
		}
		value := message[tag : tag+size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if err := visit(number, value); err != nil {
			return err
		}
		message = message[tag+size:]
	}
	return nil
}
