package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/pieces"
)

// Spilled registers are the one sign of a slow kernel that shows without a card.
func TestAssemblesWithFewSpills(t *testing.T) {
	const mostSpilledBytes = 128
	ptxas, file := pieces.Headers.Need(t, "bin/ptxas"), filepath.Join(t.TempDir(), "module.ptx")
	for name, module := range map[string]string{"matmul": matMulModule, "conv": convModule} {
		if err := os.WriteFile(file, []byte(module), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, card := range []string{"sm_80", "sm_90"} {
			output, err := exec.Command(ptxas, "--verbose", "--warning-as-error", "-arch", card, "-o", file+".cubin", file).CombinedOutput()
			spills := regexp.MustCompile(`(\d+) bytes spill stores`).FindAllSubmatch(output, -1)
			if err != nil || len(spills) < strings.Count(module, ".entry") {
				t.Fatalf("%v for %s: %v\n%s", name, card, err, output)
			}
			for _, spill := range spills {
				if bytes, _ := strconv.Atoi(string(spill[1])); bytes > mostSpilledBytes {
					t.Errorf("a kernel of %v spills %d bytes on %s", name, bytes, card)
				}
			}
		}
	}
}
