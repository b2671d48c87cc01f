package main

import (
	"go/token"
	"go/types"
	"slices"

	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// structPointer is a pointer to a Go struct. Its fields are found through go_asm.h, which the compiler writes, so the
// assembly follows the struct's declaration.
type structPointer struct {
	*target
	name    string // of the struct's type
	pointer reg.Register
}

// method starts a function whose parameters are a pointer to the named struct, then some ints.
func (t *target) method(name, structName, doc string, ints ...string) structPointer {
	named := types.NewNamed(types.NewTypeName(token.NoPos, nil, structName, nil), types.NewStruct(nil, nil), nil)
	params := []*types.Var{types.NewParam(token.NoPos, nil, "p", types.NewPointer(named))}
	for _, name := range ints {
		params = append(params, types.NewParam(token.NoPos, nil, name, types.Typ[types.Int]))
	}
	t.function(name, "()", name+t.suffix+" "+doc)
	t.Signature(gotypes.NewSignature(nil, types.NewSignatureType(nil, nil, nil, types.NewTuple(params...), nil, false)))
	if file, _ := t.Result(); !slices.Contains(file.Includes, "go_asm.h") { // render reports the error
		file.Includes = append(file.Includes, "go_asm.h")
	}
	return structPointer{t, structName, t.param("p")}
}

// field is where a field lies. For a slice, that is its pointer.
func (r structPointer) field(name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: r.name + "_" + name}, Base: r.pointer}
}

// inner is a field that is itself a struct, of the named type.
func (r structPointer) inner(name, structName string) structPointer {
	return structPointer{r.target, r.name + "_" + name + "+" + structName, r.pointer}
}

// get copies a word into a new register.
func (t *target) get(from operand.Op) reg.GPVirtual {
	r := t.GP64()
	t.MOVQ(from, r)
	return r
}

// spill copies a word to a new place on the stack.
func (t *target) spill(from operand.Op) operand.Mem {
	local := t.AllocLocal(8)
	t.MOVQ(t.get(from), local)
	return local
}

// element is the float32 at base[index].
func element(base, index reg.Register) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: 4}
}

// advance moves a pointer, in a register or in memory, by a number of float32s that is in memory.
func (t *target) advance(pointer operand.Op, stride operand.Mem) {
	t.ADDQ(t.bytesOf(stride), pointer)
}

// bytesOf is the size of a number of float32s.
func (t *target) bytesOf(elements operand.Op) reg.Register {
	bytes := t.get(elements)
	t.SHLQ(operand.U8(2), bytes)
	return bytes
}

// repeat runs body as many times as counter says, which is at least once.
func (t *target) repeat(label string, counter operand.Op, body func()) {
	t.Label(label)
	body()
	t.DECQ(counter)
	t.JNZ(operand.LabelRef(label))
}

// ifFlag runs body if a bool field is true.
func (r structPointer) ifFlag(name string, body func()) {
	r.CMPB(r.field(name), operand.U8(0))
	r.unlessEqual("after"+name, body)
}

// ifSlice runs body if a slice field is not nil.
func (r structPointer) ifSlice(name string, body func()) {
	r.CMPQ(r.field(name), operand.U8(0))
	r.unlessEqual("after"+name, body)
}

// unlessEqual runs body unless the zero flag is set.
func (t *target) unlessEqual(label string, body func()) {
	t.JE(operand.LabelRef(label))
	body()
	t.Label(label)
}
