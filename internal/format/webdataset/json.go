package webdataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/table"
)

// appendJSON appends the value that a JSON object has under key. Lists are flattened. Where no member is named
// key, a dot in it leads into a nested object.
func appendJSON(cells []table.Cell, file []byte, key string) ([]table.Cell, error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(file, []byte("\ufeff"))))
	decoder.UseNumber()
	var object map[string]any
	if err := decoder.Decode(&object); err != nil {
		return nil, errors.New("the file is not a JSON object: " + err.Error()) // Wrapping would make an EOF look like the tar's.
	}
	for {
		if value, found := object[key]; found {
			return appendValue(cells, value)
		}
		outer, inner, _ := strings.Cut(key, ".")
		nested, ok := object[outer].(map[string]any)
		if !ok {
			return nil, &table.NoColumnError{Noun: "key", Name: key, Names: slices.Sorted(maps.Keys(object))}
		}
		object, key = nested, inner
	}
}

func appendValue(cells []table.Cell, value any) (_ []table.Cell, err error) {
	var cell table.Cell
	switch v := value.(type) {
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			cells, err = appendValue(cells, v[i])
		}
		return cells, err
	case map[string]any:
		return nil, errors.New("the value is an object; name one of its members, as KEY.MEMBER")
	case json.Number:
		var ok bool
		if cell, ok = table.ParseNumber([]byte(v), table.Point); !ok {
			return nil, fmt.Errorf("%.40s is too large a number", v)
		}
	case string:
		cell = table.Cell{Kind: table.Text, Data: []byte(v)}
	case bool:
		if cell.Kind = table.Int; v {
			cell.Int = 1
		}
	}
	if len(cells) == table.MaxValues {
		return nil, table.ErrLongRecord
	}
	return append(cells, cell), nil
}
