package driver

// A test compares each of these with the name in its comment, in cuda.h.
const (
	capabilityMajor    = 75 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	capabilityMinor    = 76 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
	pinnedPortable     = 1  // CU_MEMHOSTALLOC_PORTABLE
	streamNonBlocking  = 1  // CU_STREAM_NON_BLOCKING
	eventBlockingSync  = 1  // CU_EVENT_BLOCKING_SYNC
	captureThreadLocal = 1  // CU_STREAM_CAPTURE_MODE_THREAD_LOCAL

	outOfMemory        = 2   // CUDA_ERROR_OUT_OF_MEMORY
	stubLibrary        = 34  // CUDA_ERROR_STUB_LIBRARY
	deviceUnavailable  = 46  // CUDA_ERROR_DEVICE_UNAVAILABLE
	noDevice           = 100 // CUDA_ERROR_NO_DEVICE
	eccUncorrectable   = 214 // CUDA_ERROR_ECC_UNCORRECTABLE
	noCompiler         = 221 // CUDA_ERROR_JIT_COMPILER_NOT_FOUND
	unsupportedPTX     = 222 // CUDA_ERROR_UNSUPPORTED_PTX_VERSION
	illegalAddress     = 700 // CUDA_ERROR_ILLEGAL_ADDRESS
	outOfResources     = 701 // CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
	launchTimeout      = 702 // CUDA_ERROR_LAUNCH_TIMEOUT
	illegalInstruction = 715 // CUDA_ERROR_ILLEGAL_INSTRUCTION
	misalignedAddress  = 716 // CUDA_ERROR_MISALIGNED_ADDRESS
	launchFailed       = 719 // CUDA_ERROR_LAUNCH_FAILED
	driverMismatch     = 803 // CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
)
