package cuda_test

import (
	"bytes"
	"cmp"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/devicetest"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
)

func TestSuite(t *testing.T) {
	d := ownKernels(t, "").open(0)
	devicetest.Test(t, d)
	check(t, d.Close())
}

func TestListsCardsAndLibraries(t *testing.T) {
	r := withLibraries(t, "devices=2 memory=1000000 capability=86 driver=12040")
	infos := must(cuda.List(r.options))
	want := []string{"compute capability 8.6", "driver for CUDA 12.4", "cuBLASLt 12.9.2", "cuDNN 9.10.2"}
	if len(infos) != 2 || infos[1].Name != "cuda:1" || infos[1].Memory != 1000000 || !slices.Equal(infos[1].Features, want) {
		t.Errorf("the cards are %+v", infos)
	}
}

// feed is the training loop's use of a device: batches go through pinned slots on one stream, steps run on another.
type feed struct {
	t               *testing.T
	copier, compute device.Stream
	exe             device.Executable
	slots           [2]slot
	state           [regionBytes]byte
}

type slot struct {
	host        []byte
	bindings    device.Bindings
	ready, read device.Event
}

func newFeed(t *testing.T, d device.Device) *feed {
	f := &feed{t: t, copier: must(d.NewStream()), compute: must(d.NewStream()), exe: must(d.Load(network()))}
	shared := device.Bindings{Scratch: alloc(d, f.exe.ScratchBytes())}
	shared.Regions[program.Arena], shared.Regions[program.State] = alloc(d, regionBytes), alloc(d, regionBytes)
	for i := range f.slots {
		shared.Regions[program.Input] = alloc(d, regionBytes)
		f.slots[i] = slot{must(d.AllocPinned(regionBytes)).Host(), shared, must(d.NewEvent()), must(d.NewEvent())}
	}
	return f
}

// A wait that a step may leave out.
const (
	keepAll = iota
	skipHostWait
	skipCopyWait
	skipComputeWait
)

func (f *feed) step(n, skip int) error {
	s := &f.slots[n%len(f.slots)]
	var hostWait, copyWait, computeWait error
	if skip != skipHostWait {
		hostWait = s.ready.Sync()
	}
	s.host[0] = byte(n)
	if skip != skipCopyWait {
		copyWait = f.copier.Wait(s.read)
	}
	upload := cmp.Or(f.copier.Upload(s.bindings.Regions[program.Input], s.host), f.copier.Record(s.ready))
	if skip != skipComputeWait {
		computeWait = f.compute.Wait(s.ready)
	}
	return cmp.Or(hostWait, copyWait, upload, computeWait,
		f.compute.Fill(s.bindings.Regions[program.State].Slice(0, 4), 0),
		f.compute.Run(f.t.Context(), f.exe, &s.bindings), f.compute.Record(s.read))
}

func (f *feed) steps(count, skip int) (err error) {
	for n := range count {
		err = cmp.Or(err, f.step(n, skip))
	}
	state := f.slots[0].bindings.Regions[program.State]
	return cmp.Or(err, f.compute.Download(f.state[:], state), f.copier.Sync(), f.compute.Sync())
}

func TestSteadyStepOnlyReplays(t *testing.T) {
	for name, start := range map[string]func(*testing.T, string) *rig{"own kernels": ownKernels, "libraries": withLibraries} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "")
			f := newFeed(t, r.open(0))
			check(t, f.steps(2, keepAll))
			r.Configure("")
			check(t, f.steps(10, keepAll))
			for counter, want := range map[string]int{
				"cuGraphLaunch": 10, "cuMemcpyHtoDAsync": 10,
				"cuMemAlloc": 0, "cuMemHostAlloc": 0, "synchronous_uploads": 0, "synchronous_downloads": 0,
				"cuStreamBeginCapture": 0, "cuLaunchKernel": 0, "cublasLtMatmul": 0, "cudnnBackendExecute": 0,
			} {
				if got := r.Count(counter); got != want {
					t.Errorf("10 steps made %d of %s, want %d", got, counter, want)
				}
			}
		})
	}
}

func TestFreeingMemoryDropsItsGraphs(t *testing.T) {
	r := ownKernels(t, "")
	f := newFeed(t, r.open(0))
	check(t, f.steps(2, keepAll), f.slots[0].bindings.Regions[program.Input].Memory.Free())
	if got := r.Count("cuGraphExecDestroy"); got != 1 {
		t.Errorf("%d graphs were destroyed, want 1", got)
	}
	wantError(t, f.compute.Run(t.Context(), f.exe, &f.slots[0].bindings), "not in live memory")
	check(t, f.step(1, keepAll))
}

func TestDevicesWorkSideBySide(t *testing.T) {
	r := withLibraries(t, "devices=2")
	var group errgroup.Group
	for _, index := range []int{0, 0, 1} {
		d := r.open(index)
		group.Go(func() error { return cmp.Or(newFeed(t, d).steps(20, keepAll), d.Close()) })
	}
	check(t, group.Wait())
}

func TestCopiesBetweenDevices(t *testing.T) {
	for _, index := range []int{0, 1} {
		r := ownKernels(t, "devices=2")
		first, second := r.open(0), r.open(index)
		from, to, sent := alloc(first, regionBytes), alloc(second, regionBytes), must(first.NewEvent())
		sender, receiver, got := must(first.NewStream()), must(second.NewStream()), make([]byte, regionBytes)
		check(t, sender.Upload(from, wave()), sender.Record(sent),
			receiver.Wait(sent), receiver.Copy(to, from), receiver.Download(got, to), receiver.Sync())
		if !bytes.Equal(got, wave()) {
			t.Errorf("cuda:%d got other bytes", index)
		}
	}
}

func TestDownloadsOfAnySizeKeepTheirOrder(t *testing.T) {
	d := ownKernels(t, "hold=1").open(0)
	s, span := must(d.NewStream()), alloc(d, 100_000)
	got, want := make([]byte, span.Size), make([]byte, span.Size)
	for i, size := range []int{40_000, 100_000, 40_000, 30_000, 8, 4} {
		check(t, s.Fill(span, uint32(i+1)*0x01010101), s.Download(got[:size], span.Slice(0, size)))
		copy(want, bytes.Repeat([]byte{byte(i + 1)}, size))
	}
	if check(t, s.Sync()); !bytes.Equal(got, want) {
		t.Error("a later download lost to an earlier one")
	}
}

func TestRefusesMisuse(t *testing.T) {
	r := ownKernels(t, "")
	d, other := r.open(0), r.open(0)
	f, span := newFeed(t, d), alloc(d, 2*regionBytes)
	runOn := func(input device.Span) error {
		b := f.slots[0].bindings
		b.Regions[program.Input] = input
		return f.compute.Run(t.Context(), f.exe, &b)
	}
	wantError(t, runOn(span.Slice(0, 8)), "8 bytes where 384 are needed")
	wantError(t, runOn(span.Slice(4, regionBytes)), "no multiple of 256")
	wantError(t, runOn(span.Slice(2*regionBytes, regionBytes)), "outside its memory")
	wantError(t, must(other.NewStream()).Run(t.Context(), f.exe, &f.slots[0].bindings), "another device")

	huge := network()
	huge.Instrs[0].In[0].Shape = []int{1 << 28, 4, 4, 3}
	_, err := d.Load(huge)
	wantError(t, err, "use a smaller batch")

	check(t, d.Close(), d.Close(), span.Memory.Free())
	wantError(t, f.compute.Sync(), "closed")
}
