// Package ptx writes GPU kernels in PTX, NVIDIA's portable assembly language, which the driver compiles for the card.
//
// A kernel is written as Go that runs once, much as a Triton kernel is written as Python: arithmetic on an [Int], a
// [Float] or a [Bool] computes nothing, but adds instructions to a [Builder].
//
// A value has lanes, which are the elements that one thread works on together. Operations apply lane by lane, and an
// operand with fewer lanes has each of them repeated to fit. Lanes that are computed alike share their instructions,
// and lanes that address neighbours in memory share a load or store of up to 16 bytes. So code that is written for
// one element, and is given an index with several lanes, is vectorised wherever the shapes allow it.
package ptx

import (
	"fmt"
	"strings"
)

// The threads in a block of any kernel, and in a warp.
const (
	Threads = 256
	Warp    = 32
)

// Builder collects the code that some blocks of a kernel run.
type Builder struct {
	capability int
	blocks     int
	thread     Int

	lines      []string
	registers  [classes]int
	labels     int
	shared     int // bytes of shared memory in use
	peakShared int // the most that were in use at once

	// Results that are at hand, by the text of the instruction. They are forgotten where they may be stale.
	computed, loaded map[string][]string
}

// class is a kind of register. Floats and 32-bit integers share one, so reading one as the other is free.
type class int

const (
	predicate class = iota
	bits16
	bits32
	bits64
	address // set by the kernel's start, from its parameters
	classes
)

var classNames = [classes]struct{ prefix, declared string }{
	predicate: {"%p", "pred"}, bits16: {"%rs", "b16"}, bits32: {"%r", "b32"}, bits64: {"%rd", "b64"}, address: {"%a", "b64"},
}

// blockRegister holds the block's index among those that run one Builder's code.
const blockRegister = "%b0"

// New starts the code for a number of blocks, on a card whose compute capability is 10·major + minor.
func New(capability, blocks int) *Builder {
	b := &Builder{capability: capability, blocks: blocks, computed: map[string][]string{}, loaded: map[string][]string{}}
	b.thread = Int{b, []linear{variable(b.compute(bits32, "mov.u32", "%tid.x"), 0, Threads-1)}}
	return b
}

// Thread is the thread's index in its block.
func (b *Builder) Thread() Int { return b.thread }

// Block is the block's index.
func (b *Builder) Block() Int { return Int{b, []linear{variable(blockRegister, 0, b.blocks-1)}} }

// Len is the number of lines so far.
func (b *Builder) Len() int { return len(b.lines) }

// String is the code so far. Builders with the same code give the same text.
func (b *Builder) String() string { return strings.Join(b.lines, "\n") }

// ampere reports whether the card has the instructions that came with compute capability 8.0.
func (b *Builder) ampere() bool { return b.capability >= 80 }

func (b *Builder) emit(instruction string, operands ...string) {
	b.lines = append(b.lines, "\t"+instruction+" "+strings.Join(operands, ", ")+";")
}

func (b *Builder) register(c class) string {
	b.registers[c]++
	return fmt.Sprint(classNames[c].prefix, b.registers[c]-1)
}

// compute gives the register that holds an instruction's result, and adds the instruction unless that is at hand.
func (b *Builder) compute(result class, instruction string, operands ...string) string {
	key := instruction + " " + strings.Join(operands, ",")
	if b.computed[key] == nil {
		b.computed[key] = []string{b.register(result)}
		b.emit(instruction, append(b.computed[key], operands...)...)
	}
	return b.computed[key][0]
}

// computeLanes is compute for each lane.
func (b *Builder) computeLanes(result class, instruction string, operands ...[]string) []string {
	count := 0
	for _, lanes := range operands {
		count = max(count, len(lanes))
	}
	return collect(count, func(lane int) string {
		return b.compute(result, instruction, collect(len(operands), func(i int) string { return pick(operands[i], lane, count) })...)
	})
}

// inRegister is for the places where PTX takes no constant.
func (b *Builder) inRegister(operand string) string {
	if strings.HasPrefix(operand, "%") {
		return operand
	}
	return b.compute(bits32, move(operand), operand)
}

// move is the instruction that copies a 32-bit operand.
func move(operand string) string {
	if strings.HasPrefix(operand, floatPrefix) {
		return "mov.f32"
	}
	return "mov.b32"
}

func collect[T any](count int, item func(int) T) []T {
	items := make([]T, count)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

// pick gives one of count lanes, from a value that may have fewer.
func pick[T any](lanes []T, lane, count int) T { return lanes[lane*len(lanes)/count] }

// zip applies f to each pair of lanes.
func zip[X, Y, Z any](x []X, y []Y, f func(X, Y) Z) []Z {
	count := max(len(x), len(y))
	return collect(count, func(lane int) Z { return f(pick(x, lane, count), pick(y, lane, count)) })
}

func apply[X, Y any](x []X, f func(X) Y) []Y {
	return collect(len(x), func(lane int) Y { return f(x[lane]) })
}
