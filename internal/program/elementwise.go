package program

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// fuseElementwise writes a Map's formula into the Maps and Reduces that read its result, which then never goes
// through memory. It walks backwards, so that the readers of a value have already merged where they can.
func fuseElementwise(p *Program, o Options) {
	for i := range slices.Backward(p.Instrs) {
		producer := p.Instrs[i]
		if _, ok := producer.Op.(Map); !ok || producer.Out[0].DType != tensor.Float32 {
			continue
		}
		readers, private := p.readers(i)
		if !private || len(readers) > 1 && !cheap(producer) {
			continue
		}
		fused := map[int]Instr{}
		for _, j := range readers {
			if instr, ok := inline(producer, p.Instrs[j]); ok && p.canSink(i, j) {
				fused[j] = instr
			}
		}
		if len(fused) == len(readers) {
			p.Instrs[i].In = nil // It is dead now, and must not count as a reader.
		} else if len(producer.In) > 0 {
			continue
		}
		for j, instr := range fused {
			p.Instrs[j] = instr
		}
	}
	dropDead(p, o)
}

// cheap reports whether computing a Map again costs no more than reading its result.
func cheap(producer Instr) bool {
	large := 0
	for _, v := range producer.In {
		if v.Len == producer.Out[0].Len {
			large++
		}
	}
	slow := func(t Term) bool { return t.Code >= Sqrt && t.Code <= Digamma || t.Code == Div || t.Code == Pow }
	return large <= 1 && !slices.ContainsFunc(producer.Op.(Map).Formula, slow)
}

// inline gives reader with the formula of producer in place of its result.
func inline(producer, reader Instr) (Instr, bool) {
	var outer Formula
	var shape tensor.Shape
	switch op := reader.Op.(type) {
	case Map:
		outer, shape = op.Formula, reader.Out[0].Shape
	case Reduce:
		outer, shape = op.Formula, op.Shape
	default:
		return Instr{}, false
	}

	var merged merger
	possible := true
	merged.add(outer, func(input int) int {
		v := reader.In[input]
		if v.Buffer != producer.Out[0].Buffer {
			return merged.load(v)
		}
		// A value that is broadcast would be computed again for each element.
		inner := producer.Op.(Map).Formula
		possible = possible && (v.Len == shape.Size() || len(inner) == 1)
		return merged.add(inner, func(input int) int {
			operand, ok := reshaped(producer.In[input], producer.Out[0].Shape, v.Shape)
			overwritten := operand.Buffer == reader.Out[0].Buffer && !operand.Shape.Equal(shape)
			possible = possible && ok && !overwritten
			return merged.load(operand)
		})
	})
	if !possible || len(merged.inputs) > MaxInputs || len(merged.formula) > MaxTerms {
		return Instr{}, false
	}

	reader.In = merged.inputs
	if op, ok := reader.Op.(Reduce); ok {
		op.Formula = merged.formula
		reader.Op = op
	} else {
		reader.Op = Map{merged.formula}
	}
	return reader, true
}

// reshaped gives the view of an operand that broadcasts to shape to as the operand does to from, which has as many
// elements.
func reshaped(operand Value, from, to tensor.Shape) (Value, bool) {
	switch {
	case from.Equal(to):
	case operand.Len == 1:
		operand.Shape = nil
	case operand.Len == to.Size():
		operand.Shape = to
	case operand.Len == operand.Shape.Last() && operand.Len == to.Last():
		operand.Shape = to[len(to)-1:]
	default:
		return operand, false
	}
	return operand, true
}

// merger builds a formula in which no term or input stands twice.
type merger struct {
	formula Formula
	inputs  []Value
}

// add appends f, with the term that load gives in place of each input, and gives the position of its result.
func (m *merger) add(f Formula, load func(input int) int) int {
	moved := make([]int, len(f))
	for i, term := range f {
		if term.Code == Load {
			moved[i] = load(term.Args[0])
			continue
		}
		for j := range term.Code.Arity() {
			term.Args[j] = moved[term.Args[j]]
		}
		moved[i] = m.term(term)
	}
	return moved[len(f)-1]
}

func (m *merger) load(v Value) int {
	at := slices.IndexFunc(m.inputs, func(w Value) bool { return w.Buffer == v.Buffer && w.Shape.Equal(v.Shape) })
	if at < 0 {
		at, m.inputs = len(m.inputs), append(m.inputs, v)
	}
	return m.term(Term{Code: Load, Args: [3]int{at}})
}

func (m *merger) term(t Term) int {
	at := slices.IndexFunc(m.formula, func(u Term) bool {
		return u.Code == t.Code && u.Args == t.Args && math.Float32bits(u.Value) == math.Float32bits(t.Value)
	})
	if at < 0 {
		at, m.formula = len(m.formula), append(m.formula, t)
	}
	return at
}
