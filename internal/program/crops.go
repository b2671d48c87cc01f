package program

import "slices"

// cropEarly moves a Slice that is the last to read a temporary up to the use before, so that only the part which it
// keeps stays alive in between. A U-Net's skip connections then wait at their cropped size.
func cropEarly(p *Program, _ Options) {
	for i, crop := range p.Instrs {
		if _, ok := crop.Op.(Slice); !ok || !crop.temporary() || crop.Out[0].Bytes() >= crop.In[0].Bytes() {
			continue
		}
		whole := crop.In[0].Buffer
		uses := func(in Instr) bool { return in.reads(whole) || holds(in.Out, whole) }
		if whole.Region != Arena || holds(p.Outputs, whole) || slices.ContainsFunc(p.Instrs[i+1:], uses) {
			continue
		}
		to := i
		for !uses(p.Instrs[to-1]) {
			to--
		}
		if before := p.Instrs[to-1]; before.Stage == crop.Stage && before.Backward == crop.Backward {
			copy(p.Instrs[to+1:], p.Instrs[to:i])
			p.Instrs[to] = crop
		}
	}
}
