//go:build !linux

package sample

import "math"

func room() int { return math.MaxInt }
