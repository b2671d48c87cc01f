//go:build !amd64

package bf16

// Native gives the routines that use VDPBF16PS, or nil if this processor lacks it.
func Native() *Routines { return nil }
