package passes

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// mergeRepeats computes once what several instructions compute alike, as a loss and a metric often do.
func mergeRepeats(p *program.Program, _ Options) {
	first := map[string][]program.Value{}
	same := renaming{}
	p.Instrs = slices.DeleteFunc(p.Instrs, func(instr program.Instr) bool {
		same.apply(instr.In)
		if isEffect(instr) {
			return false
		}
		key := fmt.Appendf(nil, "%#v %v %d", instr.Op, program.Types(instr.Out), instr.Stage)
		for _, v := range instr.In {
			key = fmt.Appendf(key, " %p%v", v.Buffer, v.Shape)
		}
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

// convertOnce tidies the conversions that the two passes before it have put in front of each reader. The backward pass
// then reads the same 16-bit weights as the forward pass, which saves time and costs the memory to keep them.
func convertOnce(p *program.Program, o Options) {
	if o.Target.MemoryBound {
		mergeRepeats(p, o)
		fuseElementwise(p, o)
	}
}
