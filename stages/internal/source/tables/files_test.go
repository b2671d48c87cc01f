package tables_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/tensor"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

// pngOf is an image of one row.
func pngOf(channels int, values ...uint8) string {
	var out bytes.Buffer
	_ = picture.WritePNG(&out, tensor.Of(values, 1, len(values)/channels, channels))
	return out.String()
}

// flip damages one byte.
func flip(text string, at int) string {
	data := []byte(text)
	data[at] ^= 0x55
	return string(data)
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
