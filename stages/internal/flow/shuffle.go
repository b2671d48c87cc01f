package flow

import (
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/stages/internal/source"
)

// Shuffle draws each element at random from the next size, or from all that are left if size is 0.
// Without reshuffle, every pass has the same order.
func (p *Plan) Shuffle(size int, key random.Key, reshuffle bool) {
	description := fmt.Sprintf("shuffle: buffer %d", size)
	if size == 0 {
		size, description = math.MaxInt/2, "shuffle: all"
	}
	p.varies = p.varies || reshuffle
	p.addChoice(description, func(_ *run, in stream) stream {
		return &shuffle{stream: in, size: size, root: key, reshuffle: reshuffle}
	})
}

// MixFiles makes a stream of several files read them side by side. Without reshuffle, every pass has the same order.
// It does the same for the parts of a concat or a mix, unless their stages go by position. Any other source stays as it is.
func (p *Plan) MixFiles(key random.Key, reshuffle bool) {
	if p.combined != nil && !p.combined.zipped {
		c := *p.combined
		c.parts, p.combined = slices.Clone(c.parts), &c
		for i := range c.parts {
			if !c.parts[i].NeedsOrder {
				c.parts[i].MixFiles(key.With(i), reshuffle)
			}
		}
	}
	if mixer, ok := p.Source.(source.Mixer); ok && mixer.Files() > 1 {
		p.mixing = &mixing{mixer, key, reshuffle}
	}
}

type mixing struct {
	source    source.Mixer
	key       random.Key
	reshuffle bool
}

// shuffle is a Fisher-Yates shuffle over a window that slides along the pass.
type shuffle struct {
	stream
	size      int
	root, key random.Key
	reshuffle bool

	waiting []element // the window starts at head
	head    int
	drawn   int
	ended   bool
}

func (s *shuffle) start(pass int) {
	s.stream.start(pass)
	releaseAll(s.waiting[s.head:])
	s.waiting, s.head, s.drawn, s.ended = s.waiting[:0], 0, 0, false
	if s.key = s.root; s.reshuffle {
		s.key = s.root.With(pass)
	}
}

func (s *shuffle) read(dst []element) (int, error) {
	if err := s.fill(s.size + len(dst) - 1); err != nil {
		return 0, err
	}
	n := min(len(dst), len(s.waiting)-s.head)
	if n == 0 {
		return 0, io.EOF
	}
	for i := range n {
		window := s.waiting[s.head:]
		j, _ := bits.Mul64(s.key.Uint64(s.drawn), uint64(min(s.size, len(window))))
		dst[i], window[j] = window[j], window[0]
		s.head, s.drawn = s.head+1, s.drawn+1
	}
	return n, nil
}

// fill reads until want elements are waiting, or the pass ends.
func (s *shuffle) fill(want int) error {
	if !s.ended && s.head > len(s.waiting)/2 {
		s.waiting, s.head = slices.Delete(s.waiting, 0, s.head), 0
	}
	for !s.ended && len(s.waiting)-s.head < want {
		have := len(s.waiting)
		more := min(want-(have-s.head), 1024)
		s.waiting = slices.Grow(s.waiting, more)
		n, err := s.stream.read(s.waiting[have : have+more])
		s.waiting, s.ended = s.waiting[:have+n], endOfPass(err)
		if err != nil && !s.ended {
			return err
		}
	}
	return nil
}
