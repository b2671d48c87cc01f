package collective

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/pipe/pipe/internal/tensor"
)

// threadSerialized lets any thread call MPI, one at a time, as a goroutine moves between them.
// threadMultiple lets them call it at once.
const threadSerialized, threadMultiple = 2, 3

// Join connects to the other ranks. The library is a file's path, or "" for the launcher's own. A process can join once.
func Join(path string) (*World, error) {
	w := &World{Launch: Launched()}
	if w.Size == 1 {
		return w, nil
	}
	names := w.libraries
	if path != "" {
		names = []string{path}
	}
	var err error
	for _, name := range names {
		if w.mpi, err = load(name); err == nil {
			if err := w.join(name); err != nil {
				return nil, err
			}
			return w, nil
		}
	}
	return nil, fmt.Errorf("a launcher started %d ranks, but none of %s can be loaded (%w); set PIPE_LIBRARIES_MPI to the launcher's library",
		w.Size, strings.Join(names, ", "), err)
}

// join starts the library, which errors call by the given name.
func (w *World) join(name string) error {
	provided, err := w.initialize()
	if err != nil {
		return err
	}
	w.comm, w.mpi.concurrent = w.mpi.handles.world, provided >= threadMultiple
	if provided < threadSerialized {
		return fmt.Errorf("%s takes calls from only one thread; set PIPE_LIBRARIES_MPI to a library that offers MPI_THREAD_SERIALIZED", name)
	}
	var size int32
	if err := check("MPI_Comm_size", w.mpi.commSize(w.mpi.handles.world, &size)); err != nil {
		return err
	}
	// With another MPI's launcher, each process would quietly be a whole job.
	if int(size) != w.Size {
		return fmt.Errorf("the launcher started %d ranks, but %s sees %d, so they are of different MPIs; set PIPE_LIBRARIES_MPI to the launcher's library",
			w.Size, name, size)
	}
	if !w.knowsLocal {
		if err := w.findLocalRanks(); err != nil {
			return err
		}
	}
	joined.Store(new(w.Launch))
	return nil
}

// initialize starts MPI, and gives the level of threading that it provides. MPI must end on the thread that started
// it, so a goroutine holds that thread until Leave, or until a rank that has failed exits.
func (w *World) initialize() (provided int32, err error) {
	leave, results := make(chan struct{}), make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := check("MPI_Init_thread", w.mpi.initThread(nil, nil, threadMultiple, &provided))
		if results <- err; err == nil {
			<-leave
			results <- check("MPI_Finalize", w.mpi.finalize())
		}
	}()
	w.finalize = sync.OnceValue(func() error {
		close(leave)
		return <-results
	})
	err = <-results
	return provided, err
}

// findLocalRanks sets LocalRank and LocalSize by comparing a hash of the host's name with every other rank's.
func (w *World) findLocalRanks() error {
	name, err := os.Hostname()
	hash := fnv.New64a()
	hash.Write([]byte(name))
	hosts := make([]float64, w.Size)
	hosts[w.Rank] = float64(hash.Sum64() % (1 << 53)) // all that a float64 holds exactly
	if err := cmp.Or(err, w.Sum(tensor.Of(hosts))); err != nil {
		return fmt.Errorf("finding the ranks on this machine: %w", err)
	}
	w.LocalSize = 0
	for rank, host := range hosts {
		if rank == w.Rank {
			w.LocalRank = w.LocalSize
		}
		if host == hosts[w.Rank] {
			w.LocalSize++
		}
	}
	return nil
}
