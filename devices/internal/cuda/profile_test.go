package cuda_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda"
)

func TestKernelTimesHasARowForEachLaunch(t *testing.T) {
	const (
		conv   = "cuda:0,network,,conv+bias+relu [2, 4, 4, 5],"
		matMul = "cuda:0,network,,matmul [2, 2],"
	)
	for name, c := range map[string]struct {
		start    func(*testing.T, string) *rig
		settings string
		rows     []string // a prefix and a suffix of each, without its time
	}{
		"own kernels": {ownKernels, "", []string{conv + "conv|,1584,8640,1", matMul + "matmul|,1296,640,1"}},
		"libraries": {withLibraries, "epilogues=0", []string{
			conv + "cudnn engine 5|,1584,8640,1", conv + "map|,1300,0,1", matMul + "cublasLt|,1296,640,1",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.start(t, c.settings)
			r.options.KernelTimes = filepath.Join(t.TempDir(), "times.csv")
			for range 2 { // The second device adds its rows to the first's.
				d := r.open(0)
				state, _, err := runNetwork(t, d)
				check(t, err, d.Close())
				if e := networkError(state); !(e < 1e-5) {
					t.Errorf("the error is %g", e)
				}
			}
			text := must(os.ReadFile(r.options.KernelTimes))
			records := must(csv.NewReader(strings.NewReader(string(text))).ReadAll())
			if len(records) != 1+2*len(c.rows) || records[0][8] != "microseconds" {
				t.Fatalf("the file holds:\n%s", text)
			}
			for i, record := range records[1:] {
				prefix, suffix, _ := strings.Cut(c.rows[i%len(c.rows)], "|")
				row, microseconds := strings.Join(record[:8], ","), must(strconv.ParseFloat(record[8], 64))
				if !strings.HasPrefix(row, prefix) || !strings.HasSuffix(row, suffix) || microseconds <= 0 {
					t.Errorf("row %d is %q, want %s…%s and a time", i, record, prefix, suffix)
				}
			}
		})
	}
}

func TestKernelTimesNeedsAFileThatCanBeWritten(t *testing.T) {
	r := ownKernels(t, "")
	r.options.KernelTimes = filepath.Join(t.TempDir(), "absent", "times.csv")
	_, err := cuda.Open(0, r.options)
	wantError(t, err, "times.csv", "libraries.kernel_times")
}
