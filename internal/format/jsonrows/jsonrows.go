// Package jsonrows reads rows that are written as JSON objects: one alone, an array of them, or one after another, as
// in JSON Lines. A value is a cell, or an array of cells, which may be nested.
package jsonrows

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
)

// Sniff reports whether a file that starts with these bytes is JSON.
func Sniff(start []byte) bool {
	start = bytes.TrimSpace(start)
	return len(start) > 0 && (start[0] == '{' || start[0] == '[')
}

// Column is a key that is read.
type Column struct {
	Name     string
	Optional bool
	Words    bool         // whether true and false are text, and not 1 and 0
	Shape    tensor.Shape // that nested arrays must have, if it is known
}

// Format is a table.Format.
type Format []Column

func (Format) Split(content io.Reader) iter.Seq2[table.Span, error] {
	return func(yield func(table.Span, error) bool) {
		buffered := bufio.NewReader(content)
		start, _ := buffered.Peek(512) // The decoder meets any error again.
		decoder, listed := json.NewDecoder(buffered), bytes.HasPrefix(bytes.TrimSpace(start), []byte("["))
		var err error
		if listed {
			_, err = decoder.Token()
		}
		for number := uint32(1); err == nil && decoder.More(); number++ {
			var row json.RawMessage
			if err = decoder.Decode(&row); err == nil && !yield(table.Span{Start: decoder.InputOffset() - int64(len(row)), Size: int32(len(row)), Number: number}, nil) {
				return
			}
		}
		if err == nil && listed {
			_, err = decoder.Token()
		}
		if err == nil {
			if _, err = decoder.Token(); errors.Is(err, io.EOF) {
				return
			} else if err == nil {
				err = errors.New("something follows the array of rows")
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it ends too soon")
		}
		yield(table.Span{}, fmt.Errorf("it is not valid JSON: %w", err))
	}
}

func (f Format) Parse(record []byte, row *table.Row) error {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(record, &object); err != nil {
		return fmt.Errorf("a row must be a JSON object, such as {%q: …}", f[0].Name)
	}
	row.Reset(len(f))
	row.Decimal = table.Point
	for i, c := range f {
		value, found := object[c.Name]
		if !found {
			header := table.NewHeader(slices.Sorted(maps.Keys(object)))
			if at, err := header.Find(c.Name); err == nil {
				value = object[header.Name(at)]
			} else if c.Optional {
				continue
			} else {
				return err
			}
		}
		if err := c.addCells(row, i, value); err != nil {
			return fmt.Errorf("in %q, %w", c.Name, err)
		}
	}
	return nil
}

func (c Column) addCells(row *table.Row, column int, value json.RawMessage) error {
	shape, err := Flatten(value, func(text []byte) error {
		cell, err := c.cell(text)
		if row.Add(column, cell); len(row.Columns[column]) > table.MaxValues {
			return table.ErrLongRecord
		}
		return err
	})
	long := func(s tensor.Shape) tensor.Shape {
		return slices.DeleteFunc(slices.Clone(s), func(n int) bool { return n == 1 })
	}
	if err == nil && len(shape) > 1 && c.Shape != nil && c.Shape.Known() && !long(shape).Equal(long(c.Shape)) {
		return fmt.Errorf("the arrays are %v, but a sample is %v", shape, c.Shape)
	}
	return err
}

func (c Column) cell(text []byte) (table.Cell, error) {
	switch first := text[0]; {
	case first == 'n':
		return table.Cell{}, nil
	case first == '"':
		var s string
		err := json.Unmarshal(text, &s)
		return table.Cell{Kind: table.Text, Data: []byte(s)}, err
	case (first == 't' || first == 'f') && c.Words:
		return table.Cell{Kind: table.Text, Data: text}, nil
	case first == 't':
		return table.Cell{Kind: table.Int, Int: 1}, nil
	case first == 'f':
		return table.Cell{Kind: table.Int}, nil
	}
	if number, ok := table.ParseNumber(text, table.Point); ok {
		return number, nil
	}
	return table.Cell{}, fmt.Errorf("%.40s is too large a number", text)
}

// Flatten visits the text of each scalar in a value, which must be valid JSON. It gives the lengths of the nested arrays,
// and refuses ragged ones.
func Flatten(value []byte, visit func(text []byte) error) (shape tensor.Shape, _ error) {
	errRagged := errors.New("the nested arrays differ in length")
	var counts []int // of the items so far, in each array that is open
	depth := -1      // at which the scalars lie
	for rest := value; len(rest) > 0; {
		end := 1
		switch rest[0] {
		case ' ', '\t', '\r', '\n', ',':
		case '{':
			return nil, errors.New("there is an object, where a value or an array of them is needed")
		case '[':
			if counts = append(counts, 0); len(counts) > len(shape) {
				shape = append(shape, tensor.Unknown)
			}
		case ']':
			last := len(counts) - 1
			if shape[last] != tensor.Unknown && shape[last] != counts[last] {
				return nil, errRagged
			}
			if shape[last], counts = counts[last], counts[:last]; last > 0 {
				counts[last-1]++
			}
		default:
			if depth >= 0 && depth != len(counts) {
				return nil, errRagged
			}
			if end, depth = scalarEnd(rest), len(counts); depth > 0 {
				counts[depth-1]++
			}
			if err := visit(rest[:end]); err != nil {
				return nil, err
			}
		}
		rest = rest[end:]
	}
	return shape, nil
}

func scalarEnd(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case text[0] != '"':
			if c == ',' || c == ']' || c <= ' ' {
				return i
			}
		case c == '\\':
			i++
		case c == '"':
			return i + 1
		}
	}
	return len(text)
}
