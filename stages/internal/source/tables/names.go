package tables

import (
	"context"
	"strconv"

	"github.com/pipe/pipe/internal/format/table"
)

// sampleNames holds the cells of the column `id`, end to end.
type sampleNames struct {
	text []byte
	ends []int
}

func (s *tableSource) collectNames(ctx context.Context) error {
	if s.id == nil {
		return nil
	}
	s.names = sampleNames{}
	return s.eachRow(ctx, func(_ record, row *table.Row) error {
		if row != nil && len(s.id.cells(row)[0]) > 0 {
			s.names.text = appendText(s.names.text, s.id.cells(row)[0][0])
		}
		s.names.ends = append(s.names.ends, len(s.names.text))
		return nil
	})
}

// Name gives a row's id, even if the row is left out. A row without one goes by its index.
func (s *tableSource) Name(index int) string {
	if index < len(s.names.ends) {
		start := 0
		if index > 0 {
			start = s.names.ends[index-1]
		}
		if name := s.names.text[start:s.names.ends[index]]; len(name) > 0 {
			return string(name)
		}
	}
	return strconv.Itoa(index)
}

// appendText appends a cell as it would be written in a name, so a number has no exponent.
func appendText(text []byte, cell table.Cell) []byte {
	switch cell.Kind {
	case table.Int:
		return strconv.AppendInt(text, cell.Int, 10)
	case table.Float:
		return strconv.AppendFloat(text, cell.Float, 'f', -1, 64)
	}
	return append(text, cell.Data...)
}
