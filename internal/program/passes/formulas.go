package passes

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// formulasOf gives the formulas of a Map or a Reduce, and the shape that they are computed over. Other ops have none.
func formulasOf(instr program.Instr) (formulas []program.Formula, shape tensor.Shape) {
	switch op := instr.Op.(type) {
	case program.Map:
		return []program.Formula{op.Formula}, instr.Out[0].Shape
	case program.Reduce:
		for _, part := range op.Parts {
			formulas = append(formulas, part.Formula)
		}
		return formulas, op.Shape
	}
	return nil, nil
}

// withFormulas gives a Map or a Reduce with other formulas.
func withFormulas(op program.Op, formulas []program.Formula) program.Op {
	reduce, ok := op.(program.Reduce)
	if !ok {
		return program.Map{Formula: formulas[0]}
	}
	reduce.Parts = slices.Clone(reduce.Parts)
	for i, f := range formulas {
		reduce.Parts[i].Formula = f
	}
	return reduce
}

// inline gives reader, a Map or a Reduce, with the formula of the Map producer in place of its result.
func inline(producer, reader program.Instr) (program.Instr, bool) {
	formulas, shape := formulasOf(reader)
	inner, possible := producer.Op.(program.Map).Formula, formulas != nil
	var m merger
	for i, outer := range formulas {
		formulas[i] = m.rewrite(outer, func(input int) int {
			v := reader.In[input]
			if v.Buffer != producer.Out[0].Buffer {
				return m.load(v)
			}
			// A value that is broadcast would be computed again for each element.
			possible = possible && (v.Len == shape.Size() || len(inner) == 1)
			return m.add(inner, func(input int) int {
				operand, ok := reshaped(producer.In[input], producer.Out[0].Shape, v.Shape)
				overwritten := operand.Buffer == reader.Out[0].Buffer && !operand.Shape.Equal(shape)
				possible = possible && ok && !overwritten
				return m.load(operand)
			})
		})
	}
	if !possible {
		return program.Instr{}, false
	}
	reader.Op, reader.In = withFormulas(reader.Op, formulas), m.inputs
	return reader, true
}

// reshaped gives the view of an operand that broadcasts to shape to as the operand does to from, which has as many
// elements.
func reshaped(operand program.Value, from, to tensor.Shape) (program.Value, bool) {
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

// merger builds formulas over one list of inputs. No input stands twice in the list, and no term twice in a formula.
type merger struct {
	formula program.Formula
	inputs  []program.Value
}

// rewrite gives a new formula that is f with the term that load gives in place of each input.
func (m *merger) rewrite(f program.Formula, load func(input int) int) program.Formula {
	m.formula = nil
	result := m.add(f, load)
	return m.formula[:result+1]
}

// add appends f to the formula that is being rewritten, and gives the position of its result.
func (m *merger) add(f program.Formula, load func(input int) int) int {
	moved := make([]int, len(f))
	for i, term := range f {
		if term.Code == program.Load {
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

func (m *merger) load(v program.Value) int {
	at := slices.IndexFunc(m.inputs, func(w program.Value) bool { return w.Buffer == v.Buffer && w.Shape.Equal(v.Shape) })
	if at < 0 {
		at, m.inputs = len(m.inputs), append(m.inputs, v)
	}
	return m.term(program.Term{Code: program.Load, Args: [3]int{at}})
}

func (m *merger) term(t program.Term) int {
	at := slices.IndexFunc(m.formula, func(u program.Term) bool {
		return u.Code == t.Code && u.Args == t.Args && math.Float32bits(u.Value) == math.Float32bits(t.Value)
	})
	if at < 0 {
		at, m.formula = len(m.formula), append(m.formula, t)
	}
	return at
}
