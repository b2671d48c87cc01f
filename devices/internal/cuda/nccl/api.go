package nccl

import "github.com/pipe/pipe/devices/internal/cuda/native"

type status = native.Status

// uniqueID is ncclUniqueId.
type uniqueID struct{ Internal [idBytes]byte }

// api is libnccl.
type api struct {
	GetVersion     func(version *int32) status `c:"ncclGetVersion"`
	GetErrorString func(code status) string    `c:"ncclGetErrorString"`
	GetUniqueID    func(id *uniqueID) status   `c:"ncclGetUniqueId"`
	GroupStart     func() status               `c:"ncclGroupStart"`
	GroupEnd       func() status               `c:"ncclGroupEnd"`

	CommInitRank func(comm *Comm, size int32, id uniqueID, rank int32) status `c:"ncclCommInitRank"`
	CommAbort    func(comm Comm) status                                       `c:"ncclCommAbort"`

	AllReduce     func(send, receive uintptr, count int, datatype, op int32, comm Comm, stream uintptr) status `c:"ncclAllReduce"`
	ReduceScatter func(send, receive uintptr, count int, datatype, op int32, comm Comm, stream uintptr) status `c:"ncclReduceScatter"`
	AllGather     func(send, receive uintptr, count int, datatype int32, comm Comm, stream uintptr) status     `c:"ncclAllGather"`
}
