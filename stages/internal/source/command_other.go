//go:build !unix

package source

import "os/exec"

// inOwnGroup has no groups to use: cmd alone is killed, and its children end when they next write.
func inOwnGroup(*exec.Cmd) (kill func()) { return func() {} }
