//go:build !linux

package sample

import "math"

func memoryLimit() int { return math.MaxInt }
