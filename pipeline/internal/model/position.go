package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
)

type positionEmbedding struct {
	Length int `spec:"length" min:"1" max:"16777216" doc:"The most positions that a sequence may have. Default: those of the longest training batch."`
	single
}

func (p *positionEmbedding) build(b *builder, in []node) (node, error) {
	x := in[0]
	if err := needSequences(x); err != nil {
		return nil, err
	}
	rows := cmp.Or(p.Length, x.Shape[1])
	if table := b.net.model.weight(b.layer.Name + ".embeddings"); table != nil { // The first build has the longest batch.
		rows = table.Shape[0]
	}
	if x.Shape[1] > rows {
		return nil, fmt.Errorf("the sequence has %d positions, but the layer has only %d; cut the sequences shorter, or train with length: %[1]d", x.Shape[1], rows)
	}
	return x.Add(b.weight("embeddings", "uniform", rows, x.Shape[2]).Gather(b.places(x))), nil
}

// SizedByLength reports whether the shape of a weight follows from the length of the sequences in the first Build.
func (m *Model) SizedByLength() bool {
	return slices.ContainsFunc(m.Layers, func(l *Layer) bool {
		p, ok := l.primitive.(*positionEmbedding)
		return ok && p.Length == 0
	})
}

type classToken struct{ plain }

func (*classToken) build(b *builder, in []node) (node, error) {
	x := in[0]
	if err := needSequences(x); err != nil {
		return nil, err
	}
	token := b.weight("embeddings", "uniform", 1, x.Shape[2])
	return autodiff.Concat(1, token.Broadcast(x.Shape.With(1, 1)), x), nil
}
