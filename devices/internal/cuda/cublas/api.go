package cublas

import (
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/native"
)

type (
	status = native.Status
	setter = func(descriptor uintptr, attribute int32, value unsafe.Pointer, bytes int) status
)

// choice is cublasLtMatmulHeuristicResult_t.
type choice struct {
	Algo          [8]uint64
	WorkspaceSize int
	State         status
	WavesCount    float32
	Reserved      [4]int32
}

// api is libcublasLt.
type api struct {
	GetVersion    func() int                   `c:"cublasLtGetVersion"`
	GetStatusName func(code status) string     `c:"cublasLtGetStatusName"`
	Create        func(handle *uintptr) status `c:"cublasLtCreate"`
	Destroy       func(handle uintptr) status  `c:"cublasLtDestroy"`

	DescCreate  func(desc *uintptr, compute, scale int32) status `c:"cublasLtMatmulDescCreate"`
	DescSet     setter                                           `c:"cublasLtMatmulDescSetAttribute"`
	DescDestroy func(desc uintptr) status                        `c:"cublasLtMatmulDescDestroy"`

	LayoutCreate  func(layout *uintptr, element int32, rows, columns, stride int) status `c:"cublasLtMatrixLayoutCreate"`
	LayoutSet     setter                                                                 `c:"cublasLtMatrixLayoutSetAttribute"`
	LayoutDestroy func(layout uintptr) status                                            `c:"cublasLtMatrixLayoutDestroy"`

	PreferenceCreate  func(preference *uintptr) status `c:"cublasLtMatmulPreferenceCreate"`
	PreferenceSet     setter                           `c:"cublasLtMatmulPreferenceSetAttribute"`
	PreferenceDestroy func(preference uintptr) status  `c:"cublasLtMatmulPreferenceDestroy"`

	GetHeuristic func(handle, desc, a, b, c, d, preference uintptr, wanted int32, choices *choice, found *int32) status `c:"cublasLtMatmulAlgoGetHeuristic"`

	Matmul func(handle, desc uintptr, alpha *float32, a, aLayout, b, bLayout uintptr, beta *float32, c, cLayout, d, dLayout uintptr, algo *[8]uint64, workspace uintptr, workspaceBytes int, stream uintptr) status `c:"cublasLtMatmul"`
}
