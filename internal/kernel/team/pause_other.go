//go:build !amd64

package team

// pause does nothing: other processors that train networks seldom have two threads on a core.
func pause() {}
