// Package tree reads YAML into immutable trees that keep each value's text and origin, and writes them back.
//
// It resolves anchors and merge keys, but leaves every scalar as text. Package schema converts it once the
// wanted type is known.
package tree

import (
	"fmt"
	"slices"
)

// Limits on a document, with its aliases expanded.
const (
	MaxBytes = 4 << 20
	MaxDepth = 100
	MaxNodes = 1_000_000
)

// bytesPerNode makes long text count towards MaxNodes, so that aliases cannot multiply it without limit.
const bytesPerNode = 16

// Kind is the shape of a node.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	List
	Map
	Invalid // stands where a value was wrong, so that the rest can still be checked
)

// Node is a YAML value. Nodes are shared between trees, so they never change once built.
type Node struct {
	Kind Kind
	Pos  Pos

	Text    string
	Quoted  bool   // Text is a string even if it looks like a number
	Literal bool   // a $ in Text is only a dollar
	Dir     string // the folder that Text is relative to, if it is a path
	Items   []*Node
	Pairs   []Pair

	Problem string // why the node is Invalid
	Via     string // for messages: the variable that gave the value
	Written *Node  // if the value comes from references: the scalar that held them

	below, depth int // the size and the depth of what the node holds
}

// Pair is an entry of a mapping. Its key is a scalar.
type Pair struct{ Key, Value *Node }

// NewText returns a scalar.
func NewText(at Pos, text string) *Node { return &Node{Kind: Scalar, Pos: at, Text: text} }

// NewInvalid returns a node that stands for a wrong value.
func NewInvalid(at Pos, format string, args ...any) *Node {
	return &Node{Kind: Invalid, Pos: at, Problem: fmt.Sprintf(format, args...)}
}

// NewList returns a list.
func NewList(at Pos, items ...*Node) *Node {
	n := &Node{Kind: List, Pos: at, Items: items}
	for _, item := range items {
		n.count(item)
	}
	return n
}

// NewMap returns a mapping.
func NewMap(at Pos, pairs ...Pair) *Node {
	n := &Node{Kind: Map, Pos: at, Pairs: pairs}
	for _, p := range pairs {
		n.count(p.Key)
		n.count(p.Value)
	}
	return n
}

// Wrap returns the mapping {key: value}, placed where the value is.
func Wrap(key string, value *Node) *Node {
	return NewMap(value.Pos, Pair{NewText(value.Pos, key), value})
}

func (n *Node) count(child *Node) {
	n.below = min(n.below+child.Size(), MaxNodes)
	n.depth = max(n.depth, child.depth+1)
}

// Weight is the number of nodes that n counts as, without its children.
func (n *Node) Weight() int { return 1 + len(n.Text)/bytesPerNode }

// Size is the number of nodes that n counts as, with all its descendants.
func (n *Node) Size() int { return n.Weight() + n.below }

// LimitExceeded returns the message for a limit that n exceeds, or "".
func (n *Node) LimitExceeded() string {
	switch {
	case n.depth > MaxDepth:
		return TooDeep
	case n.Size() > MaxNodes:
		return TooLarge
	}
	return ""
}

// The messages for a broken limit.
const (
	TooDeep  = "values nest more than 100 deep; flatten them"
	TooLarge = "the spec expands to more than a million values; use fewer aliases and variables inside one another"
)

// IsAbsent reports whether n is nil or null.
func (n *Node) IsAbsent() bool { return n == nil || n.Kind == Null }

// Get returns the value of a key, or nil.
func (n *Node) Get(key string) *Node {
	if i := n.index(key); i >= 0 {
		return n.Pairs[i].Value
	}
	return nil
}

// With returns the mapping n with a key set, or removed if value is nil.
func (n *Node) With(key, value *Node) *Node {
	pairs := slices.Clone(n.Pairs)
	switch i := n.index(key.Text); {
	case i >= 0 && value == nil:
		pairs = slices.Delete(pairs, i, i+1)
	case i >= 0:
		pairs[i].Value = value
	case value != nil:
		pairs = append(pairs, Pair{key, value})
	}
	return NewMap(n.Pos, pairs...)
}

func (n *Node) index(key string) int {
	return slices.IndexFunc(n.Pairs, func(p Pair) bool { return p.Key.Text == key })
}

// At returns a copy of n that is placed elsewhere.
func (n *Node) At(pos Pos) *Node {
	moved := *n
	moved.Pos = pos
	return &moved
}

// Rewrite returns n with each leaf replaced by what change makes of it. Keys are not leaves.
func (n *Node) Rewrite(change func(leaf *Node) *Node) *Node {
	switch n.Kind {
	case List:
		items := make([]*Node, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Rewrite(change)
		}
		return NewList(n.Pos, items...)
	case Map:
		pairs := make([]Pair, len(n.Pairs))
		for i, p := range n.Pairs {
			pairs[i] = Pair{p.Key, p.Value.Rewrite(change)}
		}
		return NewMap(n.Pos, pairs...)
	}
	return change(n)
}

// Walk calls visit for each leaf of n, in order.
func (n *Node) Walk(visit func(leaf *Node)) {
	for _, item := range n.Items {
		item.Walk(visit)
	}
	for _, p := range n.Pairs {
		p.Value.Walk(visit)
	}
	if n.Kind != List && n.Kind != Map {
		visit(n)
	}
}
