package kernels

import _ "embed"

// OldestDriver is the CUDA version that a driver needs to read the PTX, as 1000·major + 10·minor.
const OldestDriver = 12010

// The modules that go generate compiles from the C++ in src.
var (
	//go:embed compiled/matmul.ptx
	matMulModule string
	//go:embed compiled/conv.ptx
	convModule string
)
