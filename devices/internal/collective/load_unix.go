//go:build linux || darwin

package collective

import (
	"errors"
	"os"
	"runtime"

	"github.com/ebitengine/purego"
)

func load(name string) (*library, error) {
	// Open MPI's own handlers would take the signals that Go needs. Its plug-ins need the library's symbols to be global.
	if err := os.Setenv("OMPI_MCA_opal_signal", ""); err != nil {
		return nil, err
	}
	runtime.LockOSThread() // The loader keeps the reason for a failure in the thread that failed.
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	symbol := func(name string) uintptr {
		address, missing := purego.Dlsym(handle, name)
		err = errors.Join(err, missing)
		return address
	}

	l := &library{handles: mpichHandles}
	if world, missing := purego.Dlsym(handle, "ompi_mpi_comm_world"); missing == nil {
		l.handles = handles{world, symbol("ompi_mpi_float"), symbol("ompi_mpi_double"), symbol("ompi_mpi_byte"), symbol("ompi_mpi_op_sum"), 1}
	}
	for name, function := range map[string]any{
		"MPI_Init_thread": &l.initThread, "MPI_Comm_size": &l.commSize, "MPI_Allreduce": &l.allReduce,
		"MPI_Bcast": &l.broadcast, "MPI_Finalize": &l.finalize,
		"MPI_Comm_dup": &l.duplicate, "MPI_Allgather": &l.allGather, "MPI_Reduce_scatter_block": &l.reduceScatter,
	} {
		if address := symbol(name); address != 0 {
			purego.RegisterFunc(function, address)
		}
	}
	return l, err
}
