package collective

import (
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"
)

// fakeMPI is the library of rank 3 of 5, of which ranks 1, 3 and 4 share a machine.
type fakeMPI struct {
	provided                   int32
	initThread, finalizeThread int
}

func (f *fakeMPI) join(t *testing.T) (*World, error) {
	t.Setenv("PMI_RANK", "3")
	t.Setenv("PMI_SIZE", "5")
	t.Cleanup(func() { joined.Store(nil) })
	w := &World{Launch: Launched(), mpi: &library{
		initThread: func(_, _ unsafe.Pointer, _ int32, provided *int32) int32 {
			f.initThread, *provided = syscall.Gettid(), f.provided
			return 0
		},
		commSize: func(_ uintptr, size *int32) int32 {
			*size = 5
			return 0
		},
		allReduce: func(_ uintptr, receive unsafe.Pointer, count int32, _, _, _ uintptr) int32 {
			hosts := unsafe.Slice((*float64)(receive), count)
			hosts[0], hosts[1], hosts[2], hosts[4] = 7, hosts[3], 7, hosts[3]
			return 0
		},
		finalize: func() int32 {
			f.finalizeThread = syscall.Gettid()
			return 0
		},
	}}
	t.Cleanup(func() { _ = w.Leave() }) // only to end the goroutine
	return w, w.join("libfake.so")
}

func TestMPIEndsOnTheThreadThatStartedIt(t *testing.T) {
	runtime.LockOSThread() // so that the goroutine below is on another
	defer runtime.UnlockOSThread()
	mpi := fakeMPI{provided: threadSerialized}
	w, err := mpi.join(t)
	if err != nil {
		t.Fatal(err)
	}
	left := make(chan error)
	go func() { left <- w.Leave() }()
	if err := <-left; err != nil || mpi.finalizeThread != mpi.initThread {
		t.Errorf("MPI started on thread %d and ended on %d, with the error %v", mpi.initThread, mpi.finalizeThread, err)
	}
}

func TestALibraryForOneThreadIsRefused(t *testing.T) {
	mpi := fakeMPI{provided: threadSerialized - 1}
	if _, err := mpi.join(t); err == nil || !strings.Contains(err.Error(), "MPI_THREAD_SERIALIZED") {
		t.Errorf("the error is %v", err)
	}
}

// The local rank decides which GPU a rank opens.
func TestRanksFindTheirPlaceOnTheMachine(t *testing.T) {
	for name, c := range map[string]struct {
		localRank, localSize string
		wantRank, wantSize   int
	}{
		"the launcher does not say": {"", "", 1, 3},
		"it gives only the size":    {"", "3", 1, 3},
		"it says":                   {"0", "2", 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("MPI_LOCALRANKID", c.localRank)
			t.Setenv("MPI_LOCALNRANKS", c.localSize)
			mpi := fakeMPI{provided: threadSerialized}
			if _, err := mpi.join(t); err != nil {
				t.Fatal(err)
			}
			if got := Launched(); got.LocalRank != c.wantRank || got.LocalSize != c.wantSize {
				t.Errorf("it is number %d of %d on its machine, want %d of %d", got.LocalRank, got.LocalSize, c.wantRank, c.wantSize)
			}
		})
	}
}
