package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/pieces"
)

// Spilled registers are the one sign of a slow kernel that shows without a card.
func TestAssemblesWithFewSpills(t *testing.T) {
	const mostSpilledBytes = 128
	ptxas, file := pieces.Headers.Need(t, "bin/ptxas"), filepath.Join(t.TempDir(), "module.ptx")
	for _, m := range Modules() {
		if err := os.WriteFile(file, []byte(m.PTX), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, card := range []string{"sm_80", "sm_90"} {
			output, err := exec.Command(ptxas, "--verbose", "--warning-as-error", "-arch", card, "-o", file+".cubin", file).CombinedOutput()
			spills := regexp.MustCompile(`(\d+) bytes spill stores`).FindAllSubmatch(output, -1)
			if err != nil || len(spills) < len(m.Kernels) {
				t.Fatalf("%v for %s: %v\n%s", m.Kernels, card, err, output)
			}
			for _, spill := range spills {
				if bytes, _ := strconv.Atoi(string(spill[1])); bytes > mostSpilledBytes {
					t.Errorf("one of %v spills %d bytes on %s", m.Kernels, bytes, card)
				}
			}
		}
	}
}
