package program

import (
	"maps"
	"slices"
)

// recompute cuts the forward pass into segments, and keeps only the values that pass between them. The backward pass
// computes the others again, when it first needs them (Chen, Xu, Zhang and Guestrin, 2016). It tries several lengths
// of segment, and takes the one that needs the least memory.
func recompute(p *Program, o Options) {
	turn := slices.IndexFunc(p.Instrs, func(in Instr) bool { return in.Backward })
	if !o.Recompute || turn < 0 {
		return
	}
	total := 0
	for _, instr := range p.Instrs[:turn] {
		total += instr.Out[0].Bytes()
	}
	var best *Program
	for segments := 1; segments <= min(turn, 32); segments++ {
		candidate := *p
		candidate.Instrs = p.replay(turn, p.droppable(turn, total/segments))
		if dropDead(&candidate, o); best == nil || candidate.LiveBytes() < best.LiveBytes() {
			best = &candidate
		}
	}
	if best != nil {
		*p = *best
	}
}

// droppable gives the maker of each value that need not be kept, for segments of about budget bytes among the
// instructions before turn. A stage starts a segment. The last segment is needed again at once, so it stays.
func (p *Program) droppable(turn, budget int) map[*Buffer]Instr {
	makers, segmentOf := map[*Buffer]Instr{}, map[*Buffer]int{}
	segment, bytes := 0, 0
	for i, instr := range p.Instrs[:turn] {
		out := instr.Out[0].Buffer
		if bytes > budget || i > 0 && instr.Stage != p.Instrs[i-1].Stage {
			segment, bytes = segment+1, 0
		}
		for _, v := range instr.In {
			if segmentOf[v.Buffer] != segment {
				delete(makers, v.Buffer)
			}
		}
		// A reduction's result is far smaller than what it would need to be computed again.
		if _, reduces := instr.Op.(Reduce); !reduces && instr.temporary() {
			makers[out], segmentOf[out], bytes = instr, segment, bytes+out.Bytes()
		}
	}
	maps.DeleteFunc(makers, func(b *Buffer, _ Instr) bool { return segmentOf[b] == segment })
	return makers
}

// replay gives the instructions, with each dropped value made again before the first gradient that reads it.
func (p *Program) replay(turn int, dropped map[*Buffer]Instr) []Instr {
	instrs, again := slices.Clone(p.Instrs[:turn]), map[*Buffer]*Buffer{}
	var emit func(instr Instr)
	emit = func(instr Instr) {
		instr.In = slices.Clone(instr.In)
		for i, v := range instr.In {
			maker, ok := dropped[v.Buffer]
			if !ok {
				continue
			}
			if again[v.Buffer] == nil {
				maker.Out, maker.Backward = []Value{maker.Out[0].twin(v.DType)}, true
				again[v.Buffer] = maker.Out[0].Buffer
				emit(maker)
			}
			instr.In[i].Buffer = again[v.Buffer]
		}
		instrs = append(instrs, instr)
	}
	for _, instr := range p.Instrs[turn:] {
		if instr.Backward && instr.temporary() { // Once State changes, nothing can be computed again.
			emit(instr)
		} else {
			instrs = append(instrs, instr)
		}
	}
	return instrs
}
