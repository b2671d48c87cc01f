// Package tooltest runs the outside programs that tests check pipe's files with, such as onnxruntime.
package tooltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
)

// Missing skips a test that needs another program, or fails it if $PIPE_REQUIRE_TOOLS is set.
func Missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("PIPE_REQUIRE_TOOLS") != "" {
		t.Fatalf("%s is missing", what)
	}
	t.Skipf("%s is missing; .ci/check-tools installs it", what)
}

// Python gives a function that runs a script which needs a module, and decodes what it prints.
func Python(t *testing.T, module string) func(into any, args ...string) {
	t.Helper()
	program := cmp.Or(os.Getenv("PIPE_PYTHON"), "python3")
	if exec.CommandContext(t.Context(), program, "-c", "import "+module).Run() != nil {
		Missing(t, "Python's "+module)
	}
	return func(into any, args ...string) {
		t.Helper()
		var errs bytes.Buffer
		command := exec.CommandContext(t.Context(), program, args...)
		command.Stderr = &errs
		out, err := command.Output()
		if err != nil || json.Unmarshal(out, into) != nil {
			t.Fatalf("%s: %v\n%s%s", args[0], err, out, &errs)
		}
	}
}
