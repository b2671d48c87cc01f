package budget

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/devices/internal/cuda/pieces"
)

// capabilities has one card for each target that kernels are generated for.
var capabilities = []int{70, 80, 90}

func onlyInCI(t *testing.T) {
	t.Helper()
	if os.Getenv("PIPE_REQUIRE_CUDA") == "" {
		t.Skip("run .ci/check-cuda budgets")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a command, and gives what it prints.
func output(command *exec.Cmd) (string, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%v: %w\n%s", command, err, &stderr)
	}
	return string(stdout), err
}

// assemble compiles generated modules for the card that they were written for, and gives the files that hold them.
// Starting ptxas costs more than a small kernel does, so the modules are joined into one file for each core.
func assemble(t *testing.T, capability int, modules []string) (cubins []string) {
	t.Helper()
	if len(modules) == 0 {
		t.Fatal("there are no generated kernels")
	}
	target := fmt.Sprint("sm_", capability)
	files := make([]strings.Builder, min(runtime.GOMAXPROCS(0), len(modules)))
	for i, module := range modules {
		header, body, _ := strings.Cut(module, ".address_size 64\n")
		if !strings.Contains(header, ".target "+target+"\n") {
			t.Fatalf("a module for %s starts with:\n%s", target, header)
		}
		file := &files[i%len(files)]
		if file.Len() == 0 {
			body = module
		}
		file.WriteString(body)
	}
	ptxas, folder := pieces.Headers.Need(t, "bin", "ptxas"), t.TempDir()
	var group errgroup.Group
	for i := range files {
		source := filepath.Join(folder, fmt.Sprint(i, ".ptx"))
		check(t, os.WriteFile(source, []byte(files[i].String()), 0o600))
		cubins = append(cubins, source+".cubin")
		group.Go(func() error {
			_, err := output(exec.Command(ptxas, "--warning-as-error", "-arch", target, "-o", source+".cubin", source))
			return err
		})
	}
	check(t, group.Wait())
	return cubins
}

// disassemble gives each kernel's machine code, by its name.
func disassemble(t *testing.T, cubins []string) map[string]string {
	t.Helper()
	code := map[string]string{}
	for _, cubin := range cubins {
		listing, err := output(exec.Command(pieces.Disassembler.Need(t, "bin", "nvdisasm"), "--print-code", cubin))
		check(t, err)
		for _, section := range strings.Split(listing, "\n.text.")[1:] {
			name, instructions, _ := strings.Cut(section, ":")
			code[name] = instructions
		}
	}
	return code
}
