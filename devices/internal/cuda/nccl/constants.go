package nccl

// A test compares each of these with the name in its comment, in nccl.h.
const (
	idBytes = 128 // NCCL_UNIQUE_ID_BYTES
	real32  = 7   // ncclFloat32
	sum     = 0   // ncclSum
)
