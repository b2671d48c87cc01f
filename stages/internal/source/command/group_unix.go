//go:build unix

package command

import (
	"os/exec"
	"syscall"
)

// inOwnGroup runs cmd in a new process group. Our signals then reach its children too, and the terminal's Ctrl-C does
// not reach it, which would look like a failure of the generator.
func inOwnGroup(cmd *exec.Cmd) (kill func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // It fails if none is left.
}
