package model

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Cache is the key/value cache, with which a batch of one token continues a sequence.
type Cache struct {
	// Place is a scalar: the number of tokens before this one.
	Place *autodiff.Node
	// Earlier gives the rows of a Cached tensor for a window of places from 0, as [1, window, row...]. The window includes
	// Place, but the rows from there on may hold any finite numbers.
	Earlier func(name string, row tensor.Shape) *autodiff.Node
}

// Cached is a tensor [batch, length, ...] whose rows later tokens need.
type Cached struct {
	Name  string
	Value *autodiff.Node
}

// places numbers the positions of x [batch, length, ...].
func (b *builder) places(x node) node {
	if cache := b.net.Batch.Cache; cache != nil {
		return cache.Place.Cast(tensor.Float32).Reshape(1)
	}
	return x.Graph().Iota(x.Shape[1])
}

// attend is autodiff.Attention over the batch's keys and values, and those in its Cache.
func (b *builder) attend(q, k, v node, o autodiff.AttentionOptions) (node, error) {
	if !o.Causal {
		return autodiff.Attention(q, k, v, o), nil
	}
	if b.net.Batch.Cache != nil && k.Shape[1] != 1 {
		return nil, errors.New("its context does not grow one token at a time")
	}
	k, v = b.withEarlier("keys", k), b.withEarlier("values", v)
	if o.Mask != nil {
		o.Mask = b.withEarlier("mask", o.Mask)
	}
	if cache := b.net.Batch.Cache; cache != nil {
		seen := autodiff.Apply(program.LessEqual, k.Graph().Iota(k.Shape[1]), cache.Place).Reshape(k.Shape[:2]...)
		if o.Mask != nil {
			seen = o.Mask.Mask(seen)
		}
		o.Causal, o.Mask = false, seen
	}
	return autodiff.Attention(q, k, v, o), nil
}

// withEarlier notes that x is to be cached. If the batch has a Cache, it gives that with x in its place.
func (b *builder) withEarlier(part string, x node) node {
	name, cache := b.layer.Name+"."+part, b.net.Batch.Cache
	if b.net.Cached = append(b.net.Cached, Cached{name, x}); cache == nil {
		return x
	}
	earlier := cache.Earlier(name, x.Shape[2:])
	column := slices.Repeat(tensor.Shape{1}, len(x.Shape)).With(1, earlier.Shape[1])
	return x.Graph().Iota(column[1]).Equal(cache.Place).Reshape(column...).Where(x, earlier)
}

// UsesCache reports whether the layer, given a Cache, computes for one token what it would within the whole sequence.
func (l *Layer) UsesCache() bool {
	switch p := l.primitive.(type) {
	case *positionEmbedding:
		return true
	case *dotProductAttention:
		return p.Causal
	}
	return false
}

// Bidirectional reports whether the layer is attention that is not causal.
func (l *Layer) Bidirectional() bool {
	p, ok := l.primitive.(*dotProductAttention)
	return ok && !p.Causal
}

// PublishedContext is the most tokens that the model's pretrained layers were made to read, or 0 if it has none that read any.
func (m *Model) PublishedContext() (tokens int) {
	for _, layer := range m.Layers {
		switch p := layer.primitive.(type) {
		case *tokenEmbedding:
			tokens = min(cmp.Or(tokens, p.of.Longest), p.of.Longest)
		case *positionEmbedding, *dotProductAttention:
			if layer.origin == nil { // It knows only the lengths that it was trained on.
				return 0
			}
		}
	}
	return tokens
}
