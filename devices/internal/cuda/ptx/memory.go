package ptx

import (
	"fmt"
	"math"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// VectorBytes is the size of the widest access. Every Tensor must start at a multiple of it.
const VectorBytes = 16

// Tensor is an array in the card's memory, or in the block's shared memory. Indices count elements.
type Tensor struct {
	b        *Builder
	dtype    tensor.DType
	base     string // the register that holds its address, or empty in shared memory
	start    int    // in shared memory
	readOnly bool
}

// Global is the tensor at the kernel's address number i. If nothing writes it while the kernel runs, readOnly lets
// the card read it through a cache that does not see writes.
func (b *Builder) Global(i int, dtype tensor.DType, readOnly bool) Tensor {
	b.registers[address] = max(b.registers[address], i+1)
	return Tensor{b: b, dtype: dtype, base: fmt.Sprint(classNames[address].prefix, i), readOnly: readOnly}
}

// Shared is a new tensor in shared memory.
func (b *Builder) Shared(dtype tensor.DType, length int) Tensor {
	t := Tensor{b: b, dtype: dtype, start: b.shared}
	b.shared += (length*dtype.Size() + VectorBytes - 1) / VectorBytes * VectorBytes
	b.peakShared = max(b.peakShared, b.shared)
	return t
}

// Load gives the elements at i, converted as tensor.Convert does.
func (t Tensor) Load(i Int) Float { return t.LoadIf(t.b.Bool(true), i) }

// LoadIf is Load where mask holds. Elsewhere it reads nothing, and gives 0.
func (t Tensor) LoadIf(mask Bool, i Int) Float {
	return Float{t.b, load(t, mask, i, floatImmediate(0), t.decodeFloat)}
}

// LoadInt gives the elements at i of a tensor of integers that have at most 32 bits.
func (t Tensor) LoadInt(i Int) Int { return t.LoadIntIf(t.b.Bool(true), i) }

// LoadIntIf is LoadInt where mask holds. Elsewhere it reads nothing, and gives 0.
func (t Tensor) LoadIntIf(mask Bool, i Int) Int {
	return Int{t.b, load(t, mask, i, linear{}, func(words []string, at int) linear { return unknown(t.decodeInt(words, at)) })}
}

// Store sets the elements at i, converted as tensor.Convert does.
func (t Tensor) Store(i Int, x Float) { t.StoreIf(t.b.Bool(true), i, x) }

// StoreIf is Store where mask holds.
func (t Tensor) StoreIf(mask Bool, i Int, x Float) { t.store(mask, i, x.lanes, t.encodeFloats) }

// StoreInt sets the elements at i to integers that their type can hold.
func (t Tensor) StoreInt(i, x Int) {
	if t.dtype.IsFloat() || t.dtype == tensor.Int64 {
		t.Store(i, x.Float())
		return
	}
	t.store(t.b.Bool(true), i, x.operands(), t.packInts)
}

// Accumulate adds x to the elements at i of a Float64 tensor, without rounding them to float32.
func (t Tensor) Accumulate(i Int, x Float) {
	totals := t.b.computeLanes(bits64, "add.rn.f64",
		load(t, t.b.Bool(true), i, "", t.element64), t.b.computeLanes(bits64, "cvt.f64.f32", x.lanes))
	t.store(t.b.Bool(true), i, totals, t.b.split64)
}

// element is where a lane lies: at a constant distance from an index that other lanes may share.
type element struct {
	mask   string
	index  string // an operand, or empty for 0
	signed bool   // whether index may be negative
	offset int
}

func (e element) plus(n int) element { e.offset += n; return e }

// access is one load or store, of neighbouring elements.
type access struct {
	first element
	count int
}

// accesses gives each lane's element, and the widest aligned access that covers it and only elements of other lanes.
func (t Tensor) accesses(mask Bool, i Int) ([]element, []access) {
	wanted := map[element]bool{}
	elements := zip(mask.lanes, i.lanes, func(mask string, l linear) element {
		e := element{mask: mask, offset: l.offset}
		if mask != never && len(l.terms) > 0 {
			low, _ := l.plus(-l.offset).bounds()
			e.index, e.signed = t.b.operand(l.plus(-l.offset)), low < 0
		}
		wanted[e] = true
		return e
	})
	return elements, zip(elements, i.lanes, func(e element, l linear) access {
		for count := l.commonFactor(VectorBytes / t.dtype.Size()); ; count /= 2 {
			first, covered := e.plus(-(e.offset & (count - 1))), true
			for n := range count {
				covered = covered && wanted[first.plus(n)]
			}
			if covered {
				return access{first, count}
			}
		}
	})
}

// load reads each lane's element, and decodes it from the 32-bit words of its access.
func load[T any](t Tensor, mask Bool, i Int, zero T, decode func(words []string, at int) T) []T {
	elements, accesses := t.accesses(mask, i)
	words := apply(accesses, t.read) // before any is needed, so that all are under way together
	return collect(len(elements), func(lane int) T {
		if words[lane] == nil {
			return zero
		}
		return decode(words[lane], elements[lane].offset-accesses[lane].first.offset)
	})
}

func (t Tensor) read(a access) []string {
	if a.first.mask == never {
		return nil
	}
	b, instruction, from := t.b, t.instruction("ld", a), t.address(a.first)
	if b.loaded[instruction+from] == nil {
		words := collect((a.count*t.dtype.Size()+3)/4, func(int) string {
			if a.first.mask == always {
				return b.register(bits32)
			}
			return b.copy("0")
		})
		b.emit(instruction, vector(words), from)
		b.loaded[instruction+from] = words
	}
	return b.loaded[instruction+from]
}

// store writes each lane's value, once encode has made 32-bit words of all the values in its access.
func (t Tensor) store(mask Bool, i Int, values []string, encode func(values []string) []string) {
	elements, accesses := t.accesses(mask, i)
	valueAt := map[element]string{}
	for lane, e := range elements {
		valueAt[e] = pick(values, lane, len(elements))
	}
	for lane, a := range accesses {
		if a.first == elements[lane] && a.first.mask != never {
			words := encode(collect(a.count, func(n int) string { return valueAt[a.first.plus(n)] }))
			t.b.emit(t.instruction("st", a), t.address(a.first), vector(apply(words, t.b.inRegister)))
		}
	}
	clear(t.b.loaded)
}

var accessTypes = map[int]string{1: ".u8", 2: ".u16", 4: ".b32", 8: ".v2.b32", 16: ".v4.b32"}

func (t Tensor) instruction(verb string, a access) string {
	space := ".global"
	switch {
	case t.base == "":
		space = ".shared"
	case t.readOnly:
		space = ".global.nc"
	}
	if a.first.mask != always {
		verb = "@" + a.first.mask + " " + verb
	}
	return verb + space + accessTypes[a.count*t.dtype.Size()]
}

// sharedName is the array that holds all of a block's shared memory.
const sharedName = "block_memory"

func (t Tensor) address(e element) string {
	b, size := t.b, immediate(t.dtype.Size())
	base, offset := t.base, t.start+e.offset*t.dtype.Size()
	switch {
	case t.base == "":
		if base = b.compute(bits32, "mov.u32", sharedName); e.index != "" {
			base = b.compute(bits32, "mad.lo.s32", e.index, size, base)
		}
	case e.signed:
		base = b.compute(bits64, "mad.wide.s32", e.index, size, base)
	case e.index != "":
		base = b.compute(bits64, "mad.wide.u32", e.index, size, base)
	}
	if offset < math.MinInt32 || offset > math.MaxInt32 {
		base, offset = b.compute(bits64, "add.s64", base, fmt.Sprint(offset)), 0
	}
	return fmt.Sprintf("[%s+%d]", base, offset)
}

func vector(registers []string) string {
	if len(registers) == 1 {
		return registers[0]
	}
	return "{" + strings.Join(registers, ", ") + "}"
}
