//go:build !unix

package command

import "os/exec"

// inOwnGroup does nothing where there are no process groups. Only cmd is killed, and its children end when they next write.
func inOwnGroup(*exec.Cmd) (kill func()) { return func() {} }
