package command_test

import (
	"fmt"
	"os"
	"os/exec"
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
	wantEnded(t, ids)
}

func TestAGeneratorAndItsChildDieWithAKilledProgram(t *testing.T) {
	host := exec.Command(os.Args[0], "host", sourcetest.WriteSpec(t, "train: {stages: [batch: 2], source: "+commandOf(t, "hang")+"}", nil))
	out, err := host.StdoutPipe()
	sourcetest.Must(t, err)
	sourcetest.Must(t, host.Start())
	ids := make([]int64, 2)
	_, err = fmt.Fscanf(out, "[%d %d]", &ids[0], &ids[1])
	alive := running(ids[0]) && running(ids[1])
	sourcetest.Must(t, host.Process.Kill())
	_ = host.Wait() // It reports the kill.
	if err != nil || !alive {
		t.Fatalf("the processes %v did not start: %v", ids, err)
	}
	wantEnded(t, ids)
}

func wantEnded(t *testing.T, ids []int64) {
	t.Helper()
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
