package command_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

func TestClosingEndsAStubbornGeneratorAndItsChild(t *testing.T) {
	it, err := sourcetest.Dataset(t, commandOf(t, "hang"), "batch: 2, prefetch", nil).Open(t.Context(), stages.Options{})
	sourcetest.Must(t, err)
	b, err := it.Next(t.Context())
	sourcetest.Must(t, err)
	ids := tensor.View[int64](b.Fields[1].Clone().Data)
	it.Close()
	for _, id := range ids {
		for tries := 0; running(id); tries++ { // A killed process takes a moment to go.
			if tries == 1000 {
				t.Fatalf("process %d is still running", id)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func running(id int64) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}
