package collective

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/pipe/pipe/internal/tensor"
)

// World is all the ranks of a job. Each must make the same calls in the same order, from one goroutine at a time.
// With one rank it needs no library.
type World struct {
	Launch
	mpi      *library
	comm     uintptr
	finalize func() error
}

// handles are the constants that differ between the two binary interfaces that MPI libraries have.
type handles struct{ world, float32, float64, byte, sum, inPlace uintptr }

// mpichHandles are integers. Open MPI's are the addresses of symbols.
var mpichHandles = handles{0x44000000, 0x4c00040a, 0x4c00080b, 0x4c00010d, 0x58000003, ^uintptr(0)}

type library struct {
	handles    handles
	initThread func(argc, argv unsafe.Pointer, required int32, provided *int32) int32
	commSize   func(comm uintptr, size *int32) int32
	allReduce  func(send uintptr, receive unsafe.Pointer, count int32, datatype, op, comm uintptr) int32
	broadcast  func(buffer unsafe.Pointer, count int32, datatype uintptr, root int32, comm uintptr) int32
	finalize   func() int32

	duplicate     func(comm uintptr, copied *uintptr) int32
	allGather     func(send uintptr, sendCount int32, sendType uintptr, receive unsafe.Pointer, count int32, datatype, comm uintptr) int32
	reduceScatter func(send uintptr, receive unsafe.Pointer, count int32, datatype, op, comm uintptr) int32
	concurrent    bool // whether several threads may be in calls at once
}

func check(call string, code int32) error {
	if code != 0 {
		return fmt.Errorf("%s failed with code %d", call, code)
	}
	return nil
}

// chunkBytes keeps each call's count inside an int32.
const chunkBytes = 1 << 30

// Sum replaces a Float32 or Float64 tensor with the sum of all ranks'.
func (w *World) Sum(t tensor.Tensor) error {
	if w.mpi == nil {
		return nil
	}
	datatype := w.mpi.handles.float32
	if t.DType == tensor.Float64 {
		datatype = w.mpi.handles.float64
	}
	for part := range slices.Chunk(t.Data, chunkBytes) {
		code := w.mpi.allReduce(w.mpi.handles.inPlace, unsafe.Pointer(&part[0]), int32(len(part)/t.DType.Size()), datatype, w.mpi.handles.sum, w.comm)
		if code != 0 {
			return check("MPI_Allreduce", code)
		}
	}
	return nil
}

// Channel gives a world of the same ranks, whose calls need not keep an order with this one's, and may be made at the same time.
func (w *World) Channel() (*World, error) {
	if w.mpi == nil {
		return w, nil
	}
	if !w.mpi.concurrent {
		return nil, errors.New("this mesh calls MPI from several threads at once; set PIPE_LIBRARIES_MPI to a library that offers MPI_THREAD_MULTIPLE")
	}
	other := &World{Launch: w.Launch, mpi: w.mpi}
	return other, check("MPI_Comm_dup", w.mpi.duplicate(w.comm, &other.comm))
}

// Gather fills in the other ranks' shares of some values, which hold an equal one for each rank in turn.
func (w *World) Gather(values []float32) error {
	if w.mpi == nil {
		return nil
	}
	h := w.mpi.handles
	return cmp.Or(w.checkShare(values), check("MPI_Allgather", w.mpi.allGather(h.inPlace, 0, h.float32, unsafe.Pointer(&values[0]), w.shareOf(values), h.float32, w.comm)))
}

// Scatter gives this rank's equal share of the sum of all ranks' values. It lies in their memory, and spoils the rest.
func (w *World) Scatter(values []float32) ([]float32, error) {
	if w.mpi == nil {
		return values, nil
	}
	h := w.mpi.handles
	code := w.mpi.reduceScatter(h.inPlace, unsafe.Pointer(&values[0]), w.shareOf(values), h.float32, h.sum, w.comm)
	return values[:len(values)/w.Size], cmp.Or(w.checkShare(values), check("MPI_Reduce_scatter_block", code))
}

// shareOf gives the count for a call, or 0 if MPI cannot count so far.
func (w *World) shareOf(values []float32) int32 {
	if w.checkShare(values) != nil {
		return 0
	}
	return int32(len(values) / w.Size)
}

func (w *World) checkShare(values []float32) error {
	if len(values) > math.MaxInt32 {
		return fmt.Errorf("MPI cannot exchange a tensor of %d values; split it over more shards", len(values))
	}
	return nil
}

// Any reports whether the flag is set on any rank. No rank returns before all have called.
func (w *World) Any(flag bool) (bool, error) {
	if w.mpi == nil {
		return flag, nil
	}
	count := []float32{0}
	if flag {
		count[0] = 1
	}
	err := w.Sum(tensor.Of(count))
	return count[0] > 0, err
}

// Share gives every rank the text of rank 0.
func (w *World) Share(text string) (string, error) {
	if w.mpi == nil {
		return text, nil
	}
	length := []float64{0}
	if w.Rank == 0 {
		length[0] = float64(len(text))
	}
	if err := w.Sum(tensor.Of(length)); err != nil {
		return "", err
	}
	buffer := make([]byte, int(length[0])+1)
	copy(buffer, text)
	code := w.mpi.broadcast(unsafe.Pointer(&buffer[0]), int32(len(buffer)), w.mpi.handles.byte, 0, w.comm)
	return string(buffer[:len(buffer)-1]), check("MPI_Bcast", code)
}

// Leave waits for the other ranks to leave too. A rank that has failed must exit without it, since they may be waiting
// for it elsewhere; the launcher then ends them.
func (w *World) Leave() error {
	if w.mpi == nil {
		return nil
	}
	return w.finalize()
}
