package program

import (
	"fmt"
	"slices"
)

// mergeRepeats computes once what several instructions compute alike, as a loss and a metric often do.
func mergeRepeats(p *Program, _ Options) {
	first := map[string]*Buffer{}
	same := map[*Buffer]*Buffer{}
	rename := func(values []Value) {
		for i, v := range values {
			if b, ok := same[v.Buffer]; ok {
				values[i].Buffer = b
			}
		}
	}
	p.Instrs = slices.DeleteFunc(p.Instrs, func(instr Instr) bool {
		rename(instr.In)
		if !instr.temporary() {
			return false
		}
		key := fmt.Appendf(nil, "%#v %v %d", instr.Op, instr.Out[0].Type(), instr.Stage)
		for _, v := range instr.In {
			key = fmt.Appendf(key, " %p%v", v.Buffer, v.Shape)
		}
		earlier, repeated := first[string(key)]
		if repeated {
			same[instr.Out[0].Buffer] = earlier
		} else {
			first[string(key)] = instr.Out[0].Buffer
		}
		return repeated
	})
	rename(p.Outputs)
}
