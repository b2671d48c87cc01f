package step

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/model"
)

// With the optimizer's ema, the entry of a weight's own name holds its moving average, so that all that evaluates,
// predicts or saves gets that. Training works on a second entry, which is part of the optimizer's state.

func unaveragedName(w *model.Weight) string { return "optimizer/" + w.Name + "/unaveraged" }

// Copies gives the entries that start from a weight's first values.
func (s *State) Copies(w *model.Weight) []*Entry {
	copies := []*Entry{s.Find(w.Name)}
	if e := s.Find(unaveragedName(w)); e != nil {
		copies = append(copies, e)
	}
	return copies
}

// trainedEntry gives the entry of a weight that training reads and updates.
func (b *builder) trainedEntry(w *model.Weight) *Entry {
	own := b.weightEntry(w)
	if rule := b.job.Optimizer; rule == nil || rule.EMA == 0 || !w.Trainable {
		return own
	}
	return b.state.declareLike(w, unaveragedName(w), Slot, own.Stage, true)
}

// averageWeights follows an update, and does nothing if apply is 0. Moving an average by a share s towards w is a
// step of SGD with a decay of s and a gradient of -w, so it runs on the optimizer's kernels.
func (b *builder) averageWeights(weights []*model.Weight, apply node) {
	share := b.g.Scalar(1 - b.job.Optimizer.EMA)
	for _, w := range weights {
		b.atLayer(w.Layer, true)
		b.g.Effect(program.Update{Rule: program.SGD}, []node{b.leaf(b.trainedEntry(w)), share, b.g.Scalar(-1), share, apply}, b.weightEntry(w).Value)
	}
}
