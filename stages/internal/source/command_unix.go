//go:build unix

package source

import (
	"os/exec"
	"syscall"
)

// inOwnGroup lets signals reach all that cmd starts, and keeps the terminal's Ctrl-C from looking like its failure.
func inOwnGroup(cmd *exec.Cmd) (kill func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // It fails if none is left.
}
