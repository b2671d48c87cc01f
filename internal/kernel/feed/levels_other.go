//go:build !amd64

package feed

import "github.com/pipe/pipe/internal/kernel/isa"

var levels [isa.Levels]routines
