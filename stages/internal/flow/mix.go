package flow

import (
	"fmt"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/source"
)

// Draws says how a mix chooses among its parts.
type Draws struct {
	Weights []float64
	Key     random.Key
	// Count is the samples in a pass. If it is Unknown, they are as many as the parts have together in their first pass.
	Count int
}

// Mix makes a new plan draw a part for each place in a pass, and take that part's next sample.
func (p *Plan) Mix(parts []Plan, notes []string, scales []op.Scale, d Draws) {
	s := &mixSource{key: d.Key, count: d.Count, counted: map[bool]int{}}
	for i, weight := range d.Weights {
		if s.total += weight; weight > 0 {
			s.drawn, s.ends = append(s.drawn, i), append(s.ends, s.total)
		}
	}
	p.combine(&combined{parts: parts, notes: notes, join: func(r *run, parts []stream) stream {
		if r.choosing && r.measuring && !r.plan.Scans() { // Any sample may be drawn, in one pass or another.
			return newConcat(r, parts)
		}
		m := &mix{run: r, source: s, firsts: r.plan.Firsts(), rounds: make([]mixRound, len(parts))}
		for _, part := range parts {
			m.partStreams = append(m.partStreams, newReadAhead(part))
		}
		return m
	}}, scales)
	p.varies = true
}

// mixSource is what all the runs of a mix share.
type mixSource struct {
	key   random.Key
	count int
	drawn []int     // the parts that have a weight
	ends  []float64 // the running sum of their weights
	total float64

	mu      sync.Mutex
	counted map[bool]int // the parts' samples, by whether their repeats ran only once
}

type mix struct {
	partStreams
	run    *run
	source *mixSource
	firsts []int

	pass, place int
	count       int // 0 until it is known
	rounds      []mixRound
}

// mixRound is one part's pass, within a pass of the mix.
type mixRound struct {
	started int // the rounds so far
	open    bool
	yielded bool
}

func (m *mix) start(pass int) {
	m.pass, m.place = pass, 0
	clear(m.rounds)
}

func (m *mix) read(dst []element) (_ int, err error) {
	if m.count == 0 {
		if m.count, err = m.length(); err != nil {
			return 0, err
		}
	}
	n, key, s := min(len(dst), m.count-m.place), m.source.key.With(m.pass), m.source
	if n == 0 {
		return 0, io.EOF
	}
	for i := range n {
		at, _ := slices.BinarySearch(s.ends, key.Float64(m.place)*s.total)
		if err := m.take(s.drawn[at], dst[i:i+1]); err != nil {
			releaseAll(dst[:i])
			return 0, err
		}
		m.place++
	}
	return n, nil
}

// take reads a part's next sample.
func (m *mix) take(part int, dst []element) error {
	for round := &m.rounds[part]; ; round.open = false {
		if !round.open {
			m.partStreams[part].start(roundPass(m.pass, round.started))
			*round = mixRound{started: round.started + 1, open: true}
		}
		switch _, err := m.partStreams[part].read(dst); {
		case err == nil:
			dst[0].index, round.yielded = dst[0].index+m.firsts[part], true
			return nil
		case !endOfPass(err):
			return err
		case !round.yielded:
			return fmt.Errorf("data.%s: source mix: part %d gives no samples; check its stages, or remove it", m.run.plan.Name, part)
		}
	}
}

// roundPass gives the pass that a part sees in one of its rounds. Nothing bounds the number of rounds, so the later ones
// get a hash. It has 31 bits, which any command can take as a seed.
func roundPass(pass, round int) int {
	if round == 0 && bits.Len(uint(pass)) <= 31 {
		return pass
	}
	return copyPass(pass, round) >> 32
}

// length gives the samples in a pass, and counts those of the parts if need be.
func (m *mix) length() (int, error) {
	s := m.source
	if s.count != source.Unknown && (s.count < ForEver || !m.run.measuring) {
		return s.count, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if count, known := s.counted[m.run.measuring]; known && !m.run.choosing {
		return count, nil
	}
	count, scratch := 0, make([]element, 256)
	for _, part := range m.partStreams {
		part.start(0)
		for {
			n, err := part.read(scratch)
			if releaseAll(scratch[:n]); endOfPass(err) {
				break
			} else if err != nil {
				return 0, err
			}
			count += n
		}
	}
	if !m.run.choosing {
		s.counted[m.run.measuring] = count
	}
	return count, nil
}
