package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// StageOffloaded has an optimized program bring State from the host before each instruction that changes it, and take it back
// afterwards. Only one instruction's share is then on the device at a time.
func StageOffloaded(p *program.Program, offloaded func(*program.Buffer) bool) {
	var instrs []program.Instr
	for _, instr := range p.Instrs {
		staged := slices.DeleteFunc(slices.Clone(instr.Out), func(v program.Value) bool { return v.Region != program.State || !offloaded(v.Buffer) })
		move := func(kind program.ExchangeKind) program.Instr {
			return program.Instr{Op: program.Exchange{Kind: kind}, In: staged, Out: staged, Origin: instr.Origin}
		}
		if len(staged) == 0 {
			instrs = append(instrs, instr)
		} else {
			instrs = append(instrs, move(program.Reload), instr, move(program.Offload))
		}
	}
	p.Instrs = instrs
}

// OfferBuckets marks the point in an optimized program from which each of a stage's buckets of State no longer changes. The
// marks keep the order of the buckets, whatever that of the instructions.
func OfferBuckets(p *program.Program, stage int, buckets [][]program.Value) {
	at := 0
	for number, values := range buckets {
		at = max(at, lastBefore(p.Instrs, len(p.Instrs), func(instr program.Instr) bool { return overlap(instr.Out, values) })+1)
		op, origin := program.Exchange{Kind: program.Offer, Over: program.Replicas, Number: number}, program.Origin{Layer: "optimizer", Stage: stage, Backward: true}
		p.Instrs = slices.Insert(p.Instrs, at, program.Instr{Op: op, In: values, Out: values, Origin: origin})
		at++
	}
}
