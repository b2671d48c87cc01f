package idx

import (
	"bytes"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
)

const images = "\x00\x00\x08\x03" + "\x00\x00\xea\x60" + "\x00\x00\x00\x1c" + "\x00\x00\x00\x1c"

var badFiles = map[string]string{
	"not an IDX file": "\x00\x00\x07\x01\x00\x00\x00\x01",
	"cut off":         images[:10],
	"limit":           "\x00\x00\x0e\x02" + strings.Repeat("\xff", 8),
}

func TestHeaderGivesTypeAndShape(t *testing.T) {
	h, err := ReadHeader(strings.NewReader(images))
	if err != nil || h.String() != "uint8 [60000, 28, 28]" || h.Size != len(images) {
		t.Errorf("got %+v, %v", h, err)
	}
}

func TestBadHeadersAreExplained(t *testing.T) {
	for want, data := range badFiles {
		if _, err := ReadHeader(strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzReadHeader(f *testing.F) {
	f.Add([]byte(images))
	for _, data := range badFiles {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		if h, err := ReadHeader(r); err == nil && (h.Size != len(data)-r.Len() || h.Bytes() < 0 || h.Bytes() > tensor.MaxBytes) {
			t.Errorf("accepted %+v", h)
		}
	})
}
