package program

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Infer gives the types of an op's results, from inputs in any types that its Precision allows.
func Infer(op Op, in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	if precision := op.Precision(); precision == Product || precision == Move {
		in = slices.Clone(in)
		for i := range in {
			if IsHalf(in[i].DType) && !FixedInput(op, i) {
				in[i].DType = tensor.Float32
			}
		}
	}
	return op.Results(in, asked)
}

// Verify checks the instruction's operands against its op's declaration.
func (in *Instr) Verify() error {
	operands := slices.Concat(in.In, in.Out)
	for i, v := range operands {
		if v.Len == 0 || v.Len != v.Shape.Size() {
			return fmt.Errorf("operand %d has shape %v over %d elements", i, v.Shape, v.Len)
		}
	}
	if len(in.Out) == 0 {
		return errors.New("it has no result")
	}
	results, err := Infer(in.Op, Types(in.In), in.Out[0].Type())
	if err != nil {
		return err
	}
	if len(results) != len(in.Out) {
		return fmt.Errorf("it has %d results, and must have %d", len(in.Out), len(results))
	}
	precision := in.Op.Precision()
	for i, want := range results {
		got := in.Out[i].Type()
		halved := precision != Fixed && IsHalf(got.DType) && want.DType == tensor.Float32
		if (precision == AnyType || halved) && !FixedResult(in.Op, i) {
			want.DType = got.DType
		}
		if !got.Equal(want) {
			return fmt.Errorf("result %d is %v, and must be %v", i, got, want)
		}
	}
	for i, v := range operands {
		if factors := operands[0].DType; precision == Product && v.DType != factors && (i == 1 || IsHalf(v.DType)) {
			return fmt.Errorf("operand %d is %v, but the first factor is %v", i, v.DType, factors)
		}
	}
	return nil
}

// Verify checks each instruction, and that each temporary is written once, before it is read. If the arena has been
// planned, it also checks that no temporary is overwritten while it is still needed.
func (p *Program) Verify() error {
	lastRead := p.LastReads()
	written := map[*Buffer]bool{}
	var live []*Buffer
	for i := range p.Instrs {
		instr := &p.Instrs[i]
		live = slices.DeleteFunc(live, func(b *Buffer) bool { return lastRead[b] < i })
		err := errors.Join(instr.Verify(), checkWritten(instr.In, written))
		for _, out := range instr.Out {
			if out.Region != Arena {
				continue
			}
			if written[out.Buffer] {
				err = errors.Join(err, errors.New("it writes a temporary that was written before"))
			}
			clobbers := func(b *Buffer) bool {
				inPlace := b.Offset == out.Offset && lastRead[b] == i && instr.CanOverwrite(b)
				return !inPlace && b.Offset < out.Offset+out.Bytes() && out.Offset < b.Offset+b.Bytes()
			}
			if p.ArenaBytes > 0 && (out.Offset+out.Bytes() > p.ArenaBytes || slices.ContainsFunc(live, clobbers)) {
				err = errors.Join(err, errors.New("its result overlaps a value that is still needed, or leaves the arena"))
			}
			written[out.Buffer], live = true, append(live, out.Buffer)
		}
		if err != nil {
			return fmt.Errorf("instruction %d (%v): %w", i, instr.Op, err)
		}
	}
	if err := checkWritten(p.Outputs, written); err != nil {
		return fmt.Errorf("the host: %w", err)
	}
	return nil
}

func checkWritten(values []Value, written map[*Buffer]bool) error {
	if slices.ContainsFunc(values, func(v Value) bool { return v.Region == Arena && !written[v.Buffer] }) {
		return errors.New("it reads a temporary that nothing has written")
	}
	return nil
}
