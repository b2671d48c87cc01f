package flow

import (
	"fmt"
)

// ForEver is more rounds than any run reaches.
const ForEver = 1 << 40

// Repeat runs the stages so far count times in each pass, or for ever if count is 0.
// Those stages see each round as a new pass.
func (p *Plan) Repeat(count int) {
	description := fmt.Sprintf("repeat: %d", count)
	if count == 0 {
		count, description = ForEver, "repeat: for ever"
	}
	p.rounds, p.varies = p.rounds*count, true
	p.addChoice(description, func(r *run, in stream) stream {
		if r.measuring {
			return in
		}
		return &repeat{stream: in, run: r, count: count}
	})
}

type repeat struct {
	stream
	run                *run
	count, pass, round int
	yielded            bool // in this round
}

func (r *repeat) start(pass int) {
	r.pass = pass
	r.startRound(0)
}

func (r *repeat) startRound(round int) {
	r.round, r.yielded = round, false
	r.stream.start(r.pass*r.count + round)
}

func (r *repeat) read(dst []element) (int, error) {
	for r.run.ctx.Err() == nil {
		n, err := r.stream.read(dst)
		r.yielded = r.yielded || n > 0
		// An empty round ends an endless repeat, which would otherwise spin.
		if !endOfPass(err) || r.round+1 == r.count || !r.yielded && r.count == ForEver {
			return n, err
		}
		r.startRound(r.round + 1)
	}
	return 0, r.run.ctx.Err()
}
