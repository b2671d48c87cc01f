//go:build !amd64 && !arm64

package vec

import "github.com/pipe/pipe/internal/kernel/isa"

func useAssembly(*[isa.Levels]Kernels) {}
