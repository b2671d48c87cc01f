package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// ChooseSplits gives a split for those of a forward pass's weights that gain by one, as Megatron-LM pairs them. A product
// whose input is whole gets its kernel's outputs split, and the next one its inputs, so that the two need only one sum between
// them. What lies between them, such as a bias, is split alike.
func ChooseSplits(p *program.Program, members int, isWeight func(*program.Buffer) bool) map[string]program.Split {
	chosen := map[string]program.Split{}
	d := newDistributor(Distribution{Members: members, State: func(b *program.Buffer) (*program.Buffer, program.Split) {
		own, split := *b, chosen[b.Name]
		if !split.IsWhole() {
			own.Len = split.Len(0)
		}
		return &own, split
	}})
	for _, instr := range p.Instrs {
		instr = withFoldedAxes(instr)
		for i, v := range instr.In {
			if v.Region == program.State && isWeight(v.Buffer) && d.made[v.Buffer].buffer == nil {
				if split := d.splitFor(instr, i); !split.IsWhole() {
					chosen[v.Name] = split
				}
			}
		}
		d.add(instr)
	}
	return chosen
}

// splitFor chooses how a weight is split, by the first instruction that reads it.
func (d *distributor) splitFor(instr program.Instr, weight int) program.Split {
	axes := slices.DeleteFunc(d.axesOf(instr), func(a program.Axis) bool { return a.In[weight] == program.None })
	shape := instr.In[weight].Shape
	for _, a := range axes {
		for i, v := range instr.In {
			if known := d.made[v.Buffer].Split; i != weight && a.In[i] != program.None {
				if bounds := known.Along(v.Shape, a.In[i], a.Units); bounds != nil {
					return program.SplitAlong(shape, a.In[weight], bounds)
				}
			}
		}
	}
	_, looksUp := instr.Op.(program.Gather)
	for _, a := range axes {
		if looksUp || instr.Op.Precision() == program.Product && !a.Sums() {
			return program.SplitAlong(shape, a.In[weight], program.EvenBounds(a.Units, d.Members))
		}
	}
	return program.Split{}
}
