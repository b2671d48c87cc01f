package passes

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// mergeRepeats computes once what several instructions compute alike, as a loss and a metric often do.
func mergeRepeats(p *program.Program, _ Options) {
	first := map[string][]program.Value{}
	same, names := renaming{}, describer{numbers: map[*program.Buffer]int{}}
	p.Instrs = slices.DeleteFunc(p.Instrs, func(instr program.Instr) bool {
		same.apply(instr.In)
		if isEffect(instr) {
			return false
		}
		key := names.describe(instr)
		earlier, repeated := first[string(key)]
		if !repeated {
			first[string(key)] = instr.Out
		}
		for i, v := range earlier {
			same[instr.Out[i].Buffer] = v.Buffer
		}
		return repeated
	})
	same.apply(p.Outputs)
}

// describer gives equal bytes for instructions that compute the same. It spells formulas out by hand, since fmt would take
// most of a large program's compile time.
type describer struct {
	numbers map[*program.Buffer]int
	key     []byte
}

// describe's result is valid until the next call.
func (d *describer) describe(instr program.Instr) []byte {
	d.key = d.key[:0]
	if op, ok := instr.Op.(program.Map); ok {
		d.add(0, len(op.Formula))
		for _, t := range op.Formula {
			d.add(int(t.Code), t.Args[0], t.Args[1], t.Args[2], int(math.Float32bits(t.Value)))
		}
	} else {
		d.key = fmt.Appendf(d.key, "%#v", instr.Op)
	}
	d.add(instr.Stage, len(instr.In))
	for _, v := range instr.In {
		if d.numbers[v.Buffer] == 0 {
			d.numbers[v.Buffer] = len(d.numbers) + 1
		}
		d.add(d.numbers[v.Buffer], len(v.Shape))
		d.add(v.Shape...)
	}
	for _, v := range instr.Out {
		d.add(int(v.DType), len(v.Shape))
		d.add(v.Shape...)
	}
	return d.key
}

func (d *describer) add(numbers ...int) {
	for _, n := range numbers {
		d.key = binary.AppendVarint(d.key, int64(n))
	}
}

// convertOnce tidies the conversions that the two passes before it have put in front of each reader. The backward pass
// then reads the same 16-bit weights as the forward pass, which saves time and costs the memory to keep them.
func convertOnce(p *program.Program, o Options) {
	if o.Target.MemoryBound {
		mergeRepeats(p, o)
		fuseElementwise(p, o)
	}
}
