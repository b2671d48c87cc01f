//go:build !cu

package driver

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/pieces"
	"github.com/pipe/pipe/devices/internal/cuda/probe"
)

//go:embed constants.go
var constants string

// The toolkit's stub has the symbols of the real driver.
func stub(t *testing.T) string { return pieces.Headers.Need(t, pieces.Target, "lib/stubs/libcuda.so") }

func TestMatchesHeader(t *testing.T) {
	err := probe.Binding{
		Library: stub(t), Header: "cuda.h", Include: []string{pieces.Headers.Need(t, pieces.Target, "include")},
		API: new(api), Constants: constants,
	}.Check()
	if err != nil {
		t.Error(err)
	}
}

func TestRecognisesTheStub(t *testing.T) {
	d, err := Open(stub(t))
	if err == nil {
		_, err = d.Cards()
	}
	if err == nil || !strings.Contains(err.Error(), "the toolkit's stub") {
		t.Errorf("the error is %v", err)
	}
}
