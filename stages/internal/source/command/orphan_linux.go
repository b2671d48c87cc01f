package command

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithThread has the kernel kill cmd once the thread that starts it ends, as it does when this process is killed.
// Call it after inOwnGroup, and keep the thread locked until cmd has ended.
func dieWithThread(cmd *exec.Cmd) { cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL }

// tieGroup has the kernel kill a whole process group once this process ends, however it ends, or once release is called.
// That reaches the children of a shell, which do not inherit the signal of dieWithThread.
//
// It holds both ends of a pipe, each set to send SIGKILL to the group when the other is closed.
func tieGroup(group int) (release func()) {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return func() {} // The generator itself still dies, and its children do when they next write.
	}
	for _, end := range ends {
		for _, setting := range [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(end), setting[0], setting[1]); err != nil {
				break
			}
		}
	}
	return func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) }
}
