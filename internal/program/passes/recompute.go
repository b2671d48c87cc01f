package passes

import (
	"maps"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// recompute is gradient checkpointing. It cuts the forward pass into segments, and keeps only the values that pass
// between them. The backward pass computes the others again, when it first needs them (Chen, Xu, Zhang and
// Guestrin, 2016). It tries several lengths of segment, and takes the one that needs the least memory.
func recompute(p *program.Program, o Options) {
	turn := slices.IndexFunc(p.Instrs, func(in program.Instr) bool { return in.Backward })
	if !o.Recompute || turn < 0 {
		return
	}
	total := 0
	for _, instr := range p.Instrs[:turn] {
		for _, out := range instr.Out {
			total += out.Bytes()
		}
	}
	var best *program.Program
	least := math.MaxInt
	for segments := 1; segments <= min(turn, 32); segments++ {
		candidate := *p
		candidate.Instrs = replay(p, turn, droppable(p, turn, total/segments))
		dropDead(&candidate, o)
		if bytes := LiveBytes(&candidate); bytes < least {
			best, least = &candidate, bytes
		}
	}
	if best != nil {
		*p = *best
	}
}

// droppable gives the maker of each value that need not be kept, for segments of about budget bytes among the
// instructions before turn. A stage starts a segment. The last segment is needed again at once, so it stays.
func droppable(p *program.Program, turn, budget int) map[*program.Buffer]program.Instr {
	makers, segmentOf := map[*program.Buffer]program.Instr{}, map[*program.Buffer]int{}
	segment, bytes := 0, 0
	for i, instr := range p.Instrs[:turn] {
		if bytes > budget || i > 0 && instr.Stage != p.Instrs[i-1].Stage {
			segment, bytes = segment+1, 0
		}
		for _, v := range instr.In {
			if segmentOf[v.Buffer] != segment {
				delete(makers, v.Buffer)
			}
		}
		// A statistic is far smaller than what it would need to be computed again.
		// And the other devices need not repeat an exchange at the same point.
		if _, exchanges := instr.Op.(program.Exchange); isEffect(instr) || isStatistic(instr, 0) || exchanges {
			continue
		}
		for _, out := range instr.Out {
			makers[out.Buffer], segmentOf[out.Buffer], bytes = instr, segment, bytes+out.Bytes()
		}
	}
	maps.DeleteFunc(makers, func(b *program.Buffer, _ program.Instr) bool { return segmentOf[b] == segment })
	return makers
}

// replay gives the instructions, with each dropped value made again before the first gradient that reads it.
func replay(p *program.Program, turn int, dropped map[*program.Buffer]program.Instr) []program.Instr {
	instrs, again := slices.Clone(p.Instrs[:turn]), renaming{}
	var emit func(instr program.Instr)
	emit = func(instr program.Instr) {
		instr.In = slices.Clone(instr.In)
		for i, v := range instr.In {
			maker, ok := dropped[v.Buffer]
			if !ok {
				continue
			}
			if again[v.Buffer] == nil {
				maker.Out, maker.Backward = slices.Clone(maker.Out), true
				for j, out := range maker.Out {
					maker.Out[j] = twin(out, out.DType)
					again[out.Buffer] = maker.Out[j].Buffer
				}
				emit(maker)
			}
			instr.In[i].Buffer = again[v.Buffer]
		}
		instrs = append(instrs, instr)
	}
	for _, instr := range p.Instrs[turn:] {
		if instr.Backward && !isEffect(instr) { // Once State changes, nothing can be computed again.
			emit(instr)
		} else {
			instrs = append(instrs, instr)
		}
	}
	return instrs
}
