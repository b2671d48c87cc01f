package stages

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/tensor"
)

// slowDevice reads each batch a while after the consumer has moved on.
type slowDevice struct {
	slots   int
	reading sync.WaitGroup
	failure error // of Publish
}

type deviceSlot struct {
	device *slowDevice
	memory []byte
	free   chan struct{}
}

func (d *slowDevice) NewSlot(bytes int) (Slot, error) {
	d.slots++
	s := &deviceSlot{d, tensor.Alloc(bytes), make(chan struct{}, 1)}
	s.free <- struct{}{}
	return s, nil
}

func (s *deviceSlot) Reclaim() ([]byte, error) {
	<-s.free
	return s.memory, nil
}

func (s *deviceSlot) Publish() error { return s.device.failure }

func TestSlotIsNeverRefilledWhileTheDeviceReadsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, device := dataset(t, numbers(41), "batch: 2, prefetch_to_device: 3", true), new(slowDevice)
		it := open(t, d, Options{Receiver: device, Passes: 1})
		for first := 0; first < 41; first += 2 {
			b, err := it.Next(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			slot := b.Slot.(*deviceSlot)
			b.Release()
			device.reading.Go(func() {
				time.Sleep(time.Second)
				if got := tensor.View[int32](slot.memory)[0]; int(got) != first {
					t.Errorf("the device read sample %d in place of %d", got, first)
				}
				slot.free <- struct{}{}
			})
		}
		device.reading.Wait()
		if it.Close(); device.slots > d.Slots() || d.Slots() != 4 {
			t.Errorf("%d slots were made, and %d promised", device.slots, d.Slots())
		}
	})
}

func TestDeviceFailureEndsTheRun(t *testing.T) {
	device := &slowDevice{failure: errors.New("the copy failed")}
	it := open(t, dataset(t, numbers(4), "batch: 2", true), Options{Receiver: device})
	for range 2 {
		if _, err := it.Next(t.Context()); !errors.Is(err, device.failure) {
			t.Errorf("got %v", err)
		}
	}
}

func TestFieldsAreAlignedAndKeepTheirPlaceInAShortBatch(t *testing.T) {
	d := dataset(t, "{shapes: {count: 3, size: 5}}", "batch: 2", true)
	it := open(t, d, Options{Receiver: new(slowDevice), Start: Position{Element: 1}})
	b, err := it.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for i, f := range d.Fields() {
		if f.Offset != i*tensor.Alignment || &b.Fields[i].Data[0] != &b.Slot.(*deviceSlot).memory[f.Offset] || b.Fields[i].Shape[0] != 1 {
			t.Errorf("field %v is %v, or not at its offset", f, b.Fields[i].Type)
		}
	}
}

func TestOnlyPrefetchingWorksAhead(t *testing.T) {
	for stages, want := range map[string]int{"": 2, ", prefetch: 3": 8} {
		synctest.Test(t, func(t *testing.T) {
			d := dataset(t, "{photos: 20}", "map: [resize: 4], batch: 2"+stages, stages != "")
			readPass(t, open(t, d, Options{}), 1)
			if synctest.Wait(); reads(d) != want {
				t.Errorf("with %q, %d samples were read for one batch, want %d", stages, reads(d), want)
			}
		})
	}
}

func TestPrefetchingRunsOnIntoTheNextPassButNotPastTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := dataset(t, "{photos: 9}", "prefetch: 8", true)
		it := open(t, d, Options{Passes: 2, Limit: 3})
		if synctest.Wait(); reads(d) != 6 {
			t.Errorf("%d samples were read, want 6", reads(d))
		}
		var positions []Position
		for range 10 {
			readPass(t, it, 1)
			positions = append(positions, it.Position())
		}
		if got := fmt.Sprint(positions); got != "[{0 1} {0 2} {0 3} {1 0} {1 1} {1 2} {1 3} {2 0} {2 0} {2 0}]" {
			t.Errorf("the positions are %s", got)
		}
	})
}

func TestElementsOfOtherProcessesAreListedButNotRead(t *testing.T) {
	d := dataset(t, "{photos: 7}", "map: [resize: 4], batch: 2, prefetch", true)
	pass := readPass(t, open(t, d, Options{Passes: 1, Keep: func(element int) bool { return element%2 == 1 }}), all)
	for i, s := range pass {
		if (s.fields != nil) != (i%2 == 1) {
			t.Errorf("element %d has %d fields", i, len(s.fields))
		}
	}
	if !slices.Equal(indices(pass), upTo(7)) || reads(d) != 3 {
		t.Errorf("got the samples %v, from %d reads", indices(pass), reads(d))
	}
}

func TestCloseWaitsForNoDelayAndNoQueue(t *testing.T) {
	for _, stages := range []string{
		"repeat, map: [delay: 1h], batch: 4, prefetch",
		"repeat, map: identity, prefetch: 2, batch: 4, map: identity, prefetch_to_device: 2",
		"map: [delay: 1h], filter: x > 0, cache, shuffle, prefetch",
	} {
		for _, fuse := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				it := open(t, dataset(t, numbers(1000), stages, fuse), Options{})
				time.Sleep(time.Second)
				start := time.Now()
				if it.Close(); time.Since(start) > 0 {
					t.Errorf("%s: Close waited for %v", stages, time.Since(start))
				}
				_, err := it.Next(t.Context())
				wantError(t, err, "closed")
			})
		}
	}
}

func TestNextLosesNothingWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		it := open(t, dataset(t, numbers(3), "map: [delay: 1s]", true), Options{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := it.Next(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if got := indices(readPass(t, it, all)); !slices.Equal(got, upTo(3)) {
			t.Errorf("got %v", got)
		}
	})
}

func TestDamagedFileIsNamedWithItsStage(t *testing.T) {
	for _, fuse := range []bool{true, false} {
		err := failure(t, dataset(t, "{photos: {count: 9, damaged: [5, 6]}}", "map: [resize: 4], cache, batch: 4, prefetch", fuse))
		if wantError(t, err, "data.train", "source photos", "5.png"); errors.Is(err, io.EOF) {
			t.Error("a file that is cut off passes for the end of the data")
		}
	}
}

func TestSkippedFilesAreCountedAndReportedOnce(t *testing.T) {
	var log bytes.Buffer
	d := dataset(t, "{photos: {count: 7, damaged: [1, 5], skip: true}}", "map: [resize: 4], batch: 2", true)
	it := open(t, d, Options{Logger: hclog.New(&hclog.LoggerOptions{Output: &log})})
	for range 2 {
		if got := indices(readPass(t, it, all)); !slices.Equal(got, []int{0, 2, 3, 4, 6}) {
			t.Errorf("got %v", got)
		}
	}
	if it.Close(); it.Stats().Skipped != 2 || strings.Count(log.String(), "5.png") != 1 || d.Len() != Unknown {
		t.Errorf("%d were skipped of %d, with the log %s", it.Stats().Skipped, d.Len(), &log)
	}
}

func TestSampleThatAnOpCannotTakeIsNamed(t *testing.T) {
	err := failure(t, dataset(t, "{photos: {count: 9, skip: true}}", "skip: 1, map: [random_crop: 9]", true))
	wantError(t, err, "sample 5.png", `random_crop of field "image" cannot cut [9, 9] out of [8, 11, 3]`)
}

func TestImageOfAnUnexpectedSizeIsResizedOrNamed(t *testing.T) {
	const source = "{photos: {count: 4, hasty: true}}"
	wantError(t, failure(t, dataset(t, source, "batch: 2", true)), "sample 1.png is uint8 [9, 10, 3]", "add a resize")
	if got := indices(firstPass(t, dataset(t, source, "map: [resize: [8, 9]], batch: 2", true))); !slices.Equal(got, upTo(4)) {
		t.Errorf("got %v", got)
	}
}

func TestFilterThatKeepsNothingOfAnEndlessStreamFails(t *testing.T) {
	wantError(t, failure(t, dataset(t, numbers(5), "repeat, filter: x > 9, batch: 4096", true)), "in a row")
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	const ops = "[random_flip, random_zoom: 0.2, random_rotate: 9, random_crop: 20, random_contrast: {lower: 0, upper: 1}, expr: image * 2]"
	for _, stages := range []string{
		"shuffle, repeat, map: {ops: " + ops + ", workers: 2}, batch: 8, prefetch: 2",
		"shuffle, repeat, batch: 8, mixup: {cutmix: 1, classes: 10}, map: {ops: [rescale: 2], workers: 2}, prefetch: 2",
		"cache, repeat, filter: label > 2, map: {ops: [cast: float16], workers: 2}, batch: 8",
	} {
		it := open(t, dataset(t, "{shapes: {count: 40, size: 24}}", stages, true), Options{})
		readPass(t, it, 50)
		if n := steadyAllocations(t, it); n > 0 {
			t.Errorf("%s: %v allocations a batch", stages, n)
		}
	}
}

func TestMemoryAtPass20IsThatOfPass2(t *testing.T) {
	const stages = "cache, shuffle, map: {ops: [random_flip, resize: 64], workers: 2}, batch: 8, prefetch: 2"
	for _, fuse := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			it := open(t, dataset(t, "{shapes: {count: 80, size: 96}}", stages, fuse), Options{})
			heapAfter := func(passes int) float64 {
				for range passes {
					for len(readPass(t, it, 1)) > 0 {
						synctest.Wait() // Every queue fills, as behind a slow model.
					}
				}
				var m runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&m)
				return float64(m.HeapAlloc)
			}
			if early, late := heapAfter(2), heapAfter(18); late > 1.1*early {
				t.Errorf("with fuse %v the heap grew from %v to %v bytes", fuse, early, late)
			}
		})
	}
}
