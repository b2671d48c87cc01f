// Package nccl adds up and gathers memory across GPUs with NCCL.
package nccl

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/library"
)

// Library is a loaded NCCL.
type Library struct {
	c       api
	version int32
}

// Comm is one card's end of a communicator.
type Comm uintptr

// Load loads NCCL from a file, or if path is empty searches for it.
func Load(path string) (*Library, error) {
	l := new(Library)
	if _, err := library.Load(&l.c, path, "libnccl.so.2"); err != nil {
		return nil, err
	}
	if err := l.check("telling its version", l.c.GetVersion(&l.version)); err != nil {
		return nil, err
	}
	return l, nil
}

// Name includes the version.
func (l *Library) Name() string {
	major := int32(10000)
	if l.version < major { // before 2.9
		major = 1000
	}
	return fmt.Sprintf("NCCL %d.%d.%d", l.version/major, l.version%major/100, l.version%100)
}

func (l *Library) check(doing string, code status) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("NCCL gave %q when %s", l.c.GetErrorString(code), doing)
}

// FixOrder makes later communicators add in the same order in each run. A ring's or a tree's order follows from the
// machine's topology and the size of the sum; the algorithms that add inside a switch promise none. NCCL takes the
// choice only from the environment.
func FixOrder() error {
	const variable = "NCCL_ALGO"
	switch algorithm := os.Getenv(variable); strings.ToLower(algorithm) {
	case "":
		return os.Setenv(variable, "Ring")
	case "ring", "tree":
		return nil
	default:
		return fmt.Errorf("%s=%s may reorder sums; set it to Ring or Tree, or set device.deterministic to false", variable, algorithm)
	}
}

// NewID names a communicator that is yet to be made. This process is where its members meet.
func (l *Library) NewID() (string, error) {
	var id uniqueID
	err := l.check("making an id", l.c.GetUniqueID(&id))
	return string(id.Internal[:]), err
}

// Together makes the calls for n cards as one, since each alone would wait for the others.
func (l *Library) Together(n int, call func(i int) error) error {
	runtime.LockOSThread() // NCCL collects the calls by thread.
	defer runtime.UnlockOSThread()
	err := l.check("starting a group of calls", l.c.GroupStart())
	if err != nil {
		return err
	}
	for i := 0; i < n && err == nil; i++ {
		err = call(i)
	}
	return cmp.Or(err, l.check("ending a group of calls", l.c.GroupEnd()))
}

// Join makes the current context's card a member of a communicator. NCCL may write to comm until Together returns.
func (l *Library) Join(comm *Comm, id string, rank, size int) error {
	var unique uniqueID
	copy(unique.Internal[:], id)
	return l.check("joining a communicator", l.c.CommInitRank(comm, int32(size), unique, int32(rank)))
}

// Collective queues work on float32. The count is that of the smaller of the source and the destination.
type Collective func(comm Comm, s driver.Stream, to, from uintptr, count int) error

// AllReduce is the Collective that gives each member the sum.
func (l *Library) AllReduce(comm Comm, s driver.Stream, to, from uintptr, count int) error {
	return l.check("queuing a sum", l.c.AllReduce(from, to, count, real32, sum, comm, uintptr(s)))
}

// AllGather is the Collective that gives each member the values of all.
func (l *Library) AllGather(comm Comm, s driver.Stream, to, from uintptr, count int) error {
	return l.check("queuing a gather", l.c.AllGather(from, to, count, real32, comm, uintptr(s)))
}

// ReduceScatter is the Collective that gives each member its part of the sum.
func (l *Library) ReduceScatter(comm Comm, s driver.Stream, to, from uintptr, count int) error {
	return l.check("queuing a scattered sum", l.c.ReduceScatter(from, to, count, real32, sum, comm, uintptr(s)))
}

// Leave frees a card's end. It aborts, since a rank that has failed must not wait for the others to leave too.
func (l *Library) Leave(comm Comm) error {
	return l.check("leaving a communicator", l.c.CommAbort(comm))
}
