package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// cropEarly moves a Slice that is the last to read a temporary up to the use before, so that only the part which it
// keeps stays alive in between. A U-Net's skip connections then wait at their cropped size.
func cropEarly(p *program.Program, _ Options) {
	for i, crop := range p.Instrs {
		if _, ok := crop.Op.(program.Slice); !ok || isEffect(crop) || crop.Out[0].Bytes() >= crop.In[0].Bytes() {
			continue
		}
		whole := crop.In[0].Buffer
		uses := func(in program.Instr) bool { return holds(in.In, whole) || holds(in.Out, whole) }
		if whole.Region != program.Arena || holds(p.Outputs, whole) || slices.ContainsFunc(p.Instrs[i+1:], uses) {
			continue
		}
		if at := lastBefore(p.Instrs, i, uses); p.Instrs[at].Stage == crop.Stage && p.Instrs[at].Backward == crop.Backward {
			moveUp(p.Instrs, i, at+1)
		}
	}
}
