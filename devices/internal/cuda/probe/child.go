package probe

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// InChild runs a test again in a process of its own, and returns true in that process only. A test needs one to load
// a library that may abort, or whose name another version has taken.
func InChild(t *testing.T) bool {
	t.Helper()
	const marker = "PIPE_TEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run="+pattern)
	child.Env = append(os.Environ(), marker+"=1")
	if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Errorf("in its own process, the test did not pass (%v):\n%s", err, output)
	}
	return false
}
