package tfrecord

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/format/table"
)

// Each is an Example whose feature x is a list of two values.
var examples = map[string][]string{
	"\x0a\x0e\x0a\x0c\x0a\x01x\x12\x07\x1a\x05\x0a\x03\x01\xac\x02":                     {"1", "300"},
	"\x0a\x0d\x0a\x0b\x12\x06\x1a\x04\x08\x01\x08\x02\x0a\x01x":                         {"1", "2"},
	"\x0a\x13\x0a\x11\x0a\x01x\x12\x0c\x12\x0a\x0a\x08\x00\x00\x80\x3f\x00\x00\x20\xc0": {"1", "-2.5"},
	"\x0a\x0e\x0a\x0c\x0a\x01x\x12\x07\x0a\x05\x0a\x01a\x0a\x00":                        {"a", ""},
}

func TestEveryKindOfListIsRead(t *testing.T) {
	for example, want := range examples {
		var row table.Row
		err := Format{{Key: "x"}}.Parse(Frame([]byte(example))[headBytes:], &row)
		if err != nil || !slices.EqualFunc(row.Columns[0], want, func(c table.Cell, s string) bool { return c.String() == s }) {
			t.Errorf("%q: got %v and the error %v, want %q", example, row.Columns, err, want)
		}
	}
}

func split(content io.Reader) (spans []table.Span, failed bool) {
	for span, err := range (Format{}).Split(content) {
		if err != nil {
			return spans, true
		}
		spans = append(spans, span)
	}
	return spans, false
}

// FuzzRecords takes its input both as a file and, since few changes get past a checksum, as one record's data.
func FuzzRecords(f *testing.F) {
	for example := range examples {
		f.Add([]byte(example))
		f.Add(bytes.Repeat(Frame([]byte(example)), 2))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file := append(Frame(data), data...)
		sought, failed := split(bytes.NewReader(file))
		if read, failedToo := split(bytes.NewBuffer(file)); len(read) == 0 || !slices.Equal(read, sought) || failed != failedToo {
			t.Fatalf("seeking finds %v, and reading %v", sought, read)
		}
		var row table.Row
		for _, span := range sought {
			if (Format{{Key: "x"}}).Parse(file[span.Start:][:span.Size], &row) == nil && len(row.Columns[0]) > int(span.Size) {
				t.Errorf("%d bytes give %d values", span.Size, len(row.Columns[0]))
			}
		}
	})
}

func FuzzParseTensor(f *testing.F) {
	f.Add([]byte("\x08\x01\x12\x04\x12\x02\x08\x01\x22\x04\x00\x00\x80\x3f"))
	f.Add([]byte("\x08\x09\x12\x00\x52\x02\xac\x02"))
	f.Add([]byte("\x08\x01\x12\x08\x12\x06\x08\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, message []byte) {
		if got, err := ParseTensor(message, nil); err == nil && got.Bytes() != len(got.Data) {
			t.Errorf("%v has %d bytes", got.Type, len(got.Data))
		}
	})
}
