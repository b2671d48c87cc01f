package cublas

// A test compares each of these with the name in its comment, in cublasLt.h.
const (
	real32       = 0  // CUDA_R_32F
	real16       = 2  // CUDA_R_16F
	realBrain    = 14 // CUDA_R_16BF
	compute32    = 68 // CUBLAS_COMPUTE_32F
	computeTF32  = 77 // CUBLAS_COMPUTE_32F_FAST_TF32
	plain        = 0  // CUBLAS_OP_N
	transposed   = 1  // CUBLAS_OP_T
	transposeA   = 3  // CUBLASLT_MATMUL_DESC_TRANSA
	transposeB   = 4  // CUBLASLT_MATMUL_DESC_TRANSB
	epilogue     = 7  // CUBLASLT_MATMUL_DESC_EPILOGUE
	biasAddress  = 8  // CUBLASLT_MATMUL_DESC_BIAS_POINTER
	batchCount   = 5  // CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT
	batchStride  = 6  // CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET
	maxWorkspace = 1  // CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
	reductions   = 3  // CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK
	alignmentA   = 5  // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES
	alignmentB   = 6  // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES
	alignmentC   = 7  // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES
	alignmentD   = 8  // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES
)

// The ways to add up the parts of a split product.
const (
	reduceInPlace      = 1 // CUBLASLT_REDUCTION_SCHEME_INPLACE
	reduceInFloat32    = 2 // CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
	reduceInOutputType = 4 // CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE
)

// Epilogues.
const (
	noEpilogue       = 1 // CUBLASLT_EPILOGUE_DEFAULT
	reluEpilogue     = 2 // CUBLASLT_EPILOGUE_RELU
	biasEpilogue     = 4 // CUBLASLT_EPILOGUE_BIAS
	reluBiasEpilogue = 6 // CUBLASLT_EPILOGUE_RELU_BIAS
)
