package flow

import (
	"fmt"
	"io"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// mostPairs bounds the pairs that share a payload, since any one of them keeps all their records in memory.
const mostPairs = 64

// Zip makes a new plan put the fields of its parts side by side. The pairs have the indices of the part lead. If a
// part has a Selector in kept, a pair is left out unless that keeps its member.
func (p *Plan) Zip(parts []Plan, notes []string, scales []op.Scale, lead int, kept []Selector) {
	p.combine(&combined{parts: parts, notes: notes, zipped: true, lead: lead, join: func(r *run, parts []stream) stream {
		return &zip{partStreams: parts, run: r, lead: lead, findKept: kept, kept: make([]func(int) bool, len(parts))}
	}}, scales)
	p.regrouped = p.varies
}

// zip gives the pairs of each read one payload, which has the members from the first part, then those from the next.
type zip struct {
	partStreams
	run      *run
	lead     int
	findKept []Selector
	kept     []func(index int) bool
	position int
	payloads payloadPool
}

func (z *zip) start(pass int) {
	z.position = 0
	for _, part := range z.partStreams {
		part.start(pass)
	}
}

func (z *zip) read(dst []element) (kept int, err error) {
	for i, find := range z.findKept {
		if find != nil && z.kept[i] == nil && err == nil {
			z.kept[i], err = find(z.run.ctx)
		}
	}
	for kept == 0 && err == nil {
		kept, err = z.readPairs(dst[:min(len(dst), mostPairs)])
	}
	return kept, err
}

func (z *zip) readPairs(dst []element) (kept int, _ error) {
	n, err := z.partStreams[0].read(dst)
	if endOfPass(err) {
		return 0, z.checkEnd(dst[:1])
	} else if err != nil {
		return 0, err
	}
	block := element{payload: z.payloads.get()}
	defer block.release()
	members := sample.Zeroed(block.payload.members, n*len(z.partStreams))
	block.payload.members = members
	copy(members, dst[:n])
	for i := 1; i < len(z.partStreams); i++ {
		if got, err := readFull(z.partStreams[i], members[i*n:][:n]); got < n {
			clear(members[i*n+got:]) // A stage may have used the rest as scratch.
			if endOfPass(err) {
				err = z.unequal(i, 0, z.position+got)
			}
			return 0, err
		}
	}
	z.position += n
	for block.at = range n {
		if lead := members[z.lead*n+block.at]; z.keeps(members[block.at:], n) {
			block.index, block.pass = lead.index, lead.pass
			dst[kept], kept = block.share(), kept+1
		} else {
			z.run.onSkip(lead.index)
		}
	}
	return kept, nil
}

// keeps judges the pair whose members come first, and then at steps of n.
func (z *zip) keeps(members []element, n int) bool {
	for i, keeps := range z.kept {
		if keeps != nil && !keeps(members[i*n].index) {
			return false
		}
	}
	return true
}

// checkEnd gives io.EOF if the other parts end with the first.
func (z *zip) checkEnd(scratch []element) error {
	for i := 1; i < len(z.partStreams); i++ {
		if err := discard(z.partStreams[i], 1, scratch); err == nil {
			return z.unequal(0, i, z.position)
		} else if !endOfPass(err) {
			return err
		}
	}
	return io.EOF
}

func (z *zip) unequal(short, long, length int) error {
	return fmt.Errorf("data.%s: source zip: part %d ends after %d samples, but part %d has more; "+
		"check that they belong together, or cut the longer with take", z.run.plan.Name, short, length, long)
}
