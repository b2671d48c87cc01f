package executor

import (
	"fmt"
	"testing"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// attention has lengths around the sizes of strips, blocks and tiles. The other axes get what room those leave.
func (d *draws) attention() optest.Trial {
	length := func() int { return oneOf(d, 1, 5, 15, 47, 64, 127, 260, 400) + d.between(0, 2) }
	s := program.AttentionSizes{Queries: length(), Keys: length()}
	room := 1 << 18 / (s.Queries * s.Keys)
	fit := func(n int) int {
		n = max(1, min(n, room))
		room /= n
		return n
	}
	s.Batch, s.KeyHeads = fit(d.between(1, 3)), fit(d.between(1, 2))
	group := min(oneOf(d, 1, 1, 2, 7, 50), 1+800/s.Queries) // Each row adds its rounding error to a key's gradient.
	s.Heads, room = s.KeyHeads*fit(group), max(room, 3)
	s.HeadSize = fit(oneOf(d, 1, 3, 16, 24, 64, 83))
	forward, backward := d.Attention(program.Attention{Causal: d.coin(), Masked: d.coin(), Dropout: oneOf[float32](d, 0, 0.3), Key: d.Key}, s)
	c := oneOf(d, forward, backward)
	if d.between(0, 2) == 0 {
		c, _ = c.InHalf(d.halfType(), d.coin())
	}
	return c
}

// Scores that are far apart would overflow a softmax that did not follow the largest from tile to tile.
func TestAttentionFollowsScoresThatGrowOrFall(t *testing.T) {
	const keys = 700
	k, v := tensor.New(tensor.Float32, 1, keys, 1, 1), (&optest.Data{Key: random.Seed(3)}).Signed(1, keys, 1, 1)
	for j := range keys {
		k.Float32s()[j] = float32(j - 100)
	}
	c := optest.Of(program.Attention{}, nil, tensor.Of([]float32{-1 << 20, -1, -0x1p-7, 0, 0x1p-7, 1, 1 << 20}, 1, 7, 1, 1), k, v)
	c.Tolerance = summed
	for _, level := range isa.Supported() {
		if distance := c.Distance(run(t, c, team.New(1), level)); distance > c.Limit {
			t.Errorf("%v: the error is %g", level, distance)
		}
	}
}

func TestAttentionKeepsNaN(t *testing.T) {
	d := optest.Data{Key: random.Seed(4)}
	c, _ := d.Attention(program.Attention{Causal: true}, program.AttentionSizes{Batch: 1, Queries: 150, Keys: 150, Heads: 1, KeyHeads: 1, HeadSize: 4})
	c.In[0].Float32s()[4*9], c.In[1].Float32s()[4*140] = optest.Special()[0], optest.Special()[0]
	for _, level := range isa.Supported() {
		if distance := c.Distance(run(t, c, team.New(1), level)); distance > c.Limit {
			t.Errorf("%v: the error is %g", level, distance)
		}
	}
}

func BenchmarkAttention(b *testing.B) {
	for _, s := range []program.AttentionSizes{
		{Batch: 8, Queries: 128, Keys: 128, Heads: 4, KeyHeads: 4, HeadSize: 64},
		{Batch: 32, Queries: 65, Keys: 65, Heads: 3, KeyHeads: 3, HeadSize: 64},
		{Batch: 1, Queries: 2048, Keys: 2048, Heads: 4, KeyHeads: 4, HeadSize: 64},
		{Batch: 1, Queries: 1, Keys: 1024, Heads: 12, KeyHeads: 12, HeadSize: 64},
	} {
		d, op := optest.Data{Key: random.Seed(5)}, program.Attention{Causal: s.Queries > 100}
		q, k := d.Signed(s.Batch, s.Queries, s.Heads, s.HeadSize), d.Signed(s.Batch, s.Keys, s.KeyHeads, s.HeadSize)
		statistics := d.Uniform(5, 6, s.Batch, s.Heads, s.Queries)
		for _, c := range []optest.Trial{optest.Of(op, nil, q, k, k), optest.Of(program.AttentionGrad(op), nil, q, k, k, q, q, statistics)} {
			b.Run(fmt.Sprint(c.Op, s), func(b *testing.B) {
				run := prepare(b, c)
				for b.Loop() {
					run()
				}
			})
		}
	}
}
