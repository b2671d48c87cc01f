// Package feed holds the SIMD routines that only the input pipeline needs: thresholds, one-hot encoding, and
// non-temporal copies. Every instruction set gives the same bits.
package feed

import (
	"unsafe"

	"github.com/pipe/pipe/internal/kernel/isa"
)

const (
	line     = 64 // bytes in a cache line
	maxLanes = 16
)

// routines is one instruction set's assembly. The portable level has no lanes, and leaves everything to Go.
type routines struct {
	lanes   int
	atLeast func(dst *int32, src, at *float32, n int)
	oneHot  func(dst *float32, src, pixels *int32, classes *float32, srcStep, dstStep, n int)
	stream  func(dst, src *byte, srcStep, n int)
}

// Threshold compares values with one number.
type Threshold struct {
	routines routines
	at       float32
}

// NewThreshold prepares to compare with at.
func NewThreshold(level isa.Level, at float32) *Threshold { return &Threshold{levels[level], at} }

// Apply sets dst[i] to 1 where src[i] is at least the threshold, else 0.
func (t *Threshold) Apply(dst []int32, src []float32) {
	done := 0
	if src = src[:len(dst)]; t.routines.lanes > 0 && len(dst) >= t.routines.lanes {
		t.routines.atLeast(&dst[0], &src[0], &t.at, len(dst)/t.routines.lanes)
		done = len(dst) - len(dst)%t.routines.lanes
	}
	AtLeast(dst[done:], src[done:], t.at)
}

// AtLeast is a Threshold in plain Go.
func AtLeast[T float32 | float64](dst []int32, src []T, at T) {
	for i, v := range src[:len(dst)] {
		var flag int32
		if v >= at {
			flag = 1
		}
		dst[i] = flag
	}
}

// OneHot turns class numbers into rows of zeros and a one.
type OneHot struct {
	routines routines
	count    int
	// Where rows are short, a vector holds several: these are each lane's row and class.
	pixels  [maxLanes]int32
	classes [maxLanes]float32
}

// NewOneHot prepares for a number of classes.
func NewOneHot(level isa.Level, classes int) *OneHot {
	o := &OneHot{routines: levels[level], count: classes}
	for i := range maxLanes {
		o.pixels[i], o.classes[i] = int32(i/classes), float32(i%classes)
	}
	return o
}

// Apply writes a row for each number. One that is not a class gives only zeros.
func (o *OneHot) Apply(dst []float32, numbers []int32) {
	dst = dst[:len(numbers)*o.count]
	if rows := o.routines.lanes / o.count; rows > 0 && len(numbers) >= o.routines.lanes {
		steps := (len(numbers)-o.routines.lanes)/rows + 1 // Each loads a whole vector of numbers.
		o.routines.oneHot(&dst[0], &numbers[0], &o.pixels[0], &o.classes[0], 4*rows, 4*rows*o.count, steps)
		dst, numbers = dst[steps*rows*o.count:], numbers[steps*rows:]
	}
	clear(dst)
	for i, class := range numbers {
		if uint(class) < uint(o.count) {
			dst[i*o.count+int(class)] = 1
		}
	}
}

// Stream copies src to dst without reading dst into the caches first, which for a large dst halves the traffic to memory.
func Stream(level isa.Level, dst, src []byte) {
	head, lines := splitLines(level, dst)
	if src = src[:len(dst)]; lines > 0 {
		levels[level].stream(&dst[head], &src[head], line, lines)
	}
	copy(dst[:head], src)
	copy(dst[head+lines*line:], src[head+lines*line:])
}

// Fill fills dst with copies of its first element, whose size divides a cache line. It writes as Stream does.
func Fill(level isa.Level, dst []byte, size int) {
	head, lines := splitLines(level, dst)
	if lines < 2 {
		repeat(dst, size)
		return
	}
	// The first whole line is the pattern for the others, and for what follows them.
	repeat(dst[:head+line], size)
	levels[level].stream(&dst[head+line], &dst[head], 0, lines-1)
	copy(dst[head+lines*line:], dst[head:head+line])
}

func repeat(dst []byte, done int) {
	const cached = 4096 // Copies come from a stretch short enough to stay in the L1 cache.
	for done < len(dst) {
		done += copy(dst[done:], dst[:min(done, cached)])
	}
}

// splitLines finds the whole cache lines of dst that a level can stream to.
func splitLines(level isa.Level, dst []byte) (head, lines int) {
	if level == isa.Portable {
		return 0, 0
	}
	head = min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%line), len(dst))
	return head, (len(dst) - head) / line
}
