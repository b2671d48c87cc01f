//go:build !linux

package command

import "os/exec"

// Only Linux can end a generator when this process is killed. Elsewhere it ends when it next writes.

func dieWithThread(*exec.Cmd)       {}
func tieGroup(int) (release func()) { return func() {} }
