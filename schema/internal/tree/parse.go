package tree

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// Parse returns the source's tree, and an Invalid node for each problem in it.
// The tree is nil if a problem leaves nothing worth checking.
func Parse(source *Source) (root *Node, problems []*Node) {
	documents, err := parseDocuments(strings.Join(source.lines, "\n"))
	if err != nil {
		return nil, []*Node{diagnose(source, err)}
	}
	if len(documents) == 0 {
		return &Node{Pos: source.Pos()}, nil
	}
	b := builder{source: source, anchored: map[*yaml.Node]*Node{}}
	root = b.build(documents[0].Content[0], 0)
	if b.fatal != nil {
		return nil, []*Node{b.fatal}
	}
	for _, extra := range documents[1:] {
		if !isOmitted(extra.Content[0]) {
			b.invalid(source.pos(extra.Line, 1, len("---")),
				"a second YAML document starts here; a spec is one document, so remove the --- or split the file")
			break
		}
	}
	return root, b.problems
}

func parseDocuments(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// builder turns the library's nodes into ours.
type builder struct {
	source   *Source
	anchored map[*yaml.Node]*Node // nil while the anchor's value is being built
	problems []*Node
	fatal    *Node

	line  int    // the line last looked at,
	runes []rune // and its characters
}

func (b *builder) invalid(at Pos, format string, args ...any) *Node {
	n := NewInvalid(at, format, args...)
	b.problems = append(b.problems, n)
	return n
}

func (b *builder) stop(at Pos, format string, args ...any) *Node {
	b.fatal = NewInvalid(at, format, args...)
	return b.fatal
}

func (b *builder) pos(y *yaml.Node) Pos {
	width := utf8.RuneCountInString(y.Value)
	switch {
	case y.Kind == yaml.AliasNode:
		width += len("*")
	case y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		width += len(`""`)
	case y.Kind != yaml.ScalarNode, y.Style != 0:
		width = MaxBytes
	}
	return b.source.pos(y.Line, y.Column, width)
}

func (b *builder) build(y *yaml.Node, depth int) *Node {
	switch {
	case b.fatal != nil:
		return b.fatal
	case depth > MaxDepth:
		return b.stop(b.pos(y), TooDeep)
	case y.Kind == yaml.AliasNode:
		return b.alias(y, depth)
	}
	if y.Anchor != "" {
		b.anchored[y] = nil
	}
	n := b.content(y, depth)
	if y.Anchor != "" {
		b.anchored[y] = n
	}
	if excess := n.LimitExceeded(); excess != "" && b.fatal == nil {
		return b.stop(n.Pos, "%s", excess)
	}
	return n
}

func (b *builder) alias(y *yaml.Node, depth int) *Node {
	n, met := b.anchored[y.Alias]
	switch {
	case !met: // the anchor is inside a value that was refused
		return b.build(y.Alias, depth+1)
	case n == nil:
		return b.stop(b.pos(y), "*%s is used inside the value that it names; move it out", y.Value)
	}
	return n
}

func (b *builder) content(y *yaml.Node, depth int) *Node {
	if mistake := b.findMistake(y); mistake != nil {
		return mistake
	}
	switch {
	case y.Kind == yaml.SequenceNode:
		items := make([]*Node, len(y.Content))
		for i, item := range y.Content {
			items[i] = b.build(item, depth+1)
		}
		return NewList(b.pos(y), items...)
	case y.Kind == yaml.MappingNode:
		return b.mapping(y, depth)
	case y.Tag == "!!null":
		return &Node{Pos: b.pos(y), Text: y.Value}
	}
	return &Node{Kind: Scalar, Pos: b.pos(y), Text: y.Value, Quoted: y.Style != 0 && y.Tag == "!!str", Dir: b.source.dir}
}

func (b *builder) mapping(y *yaml.Node, depth int) *Node {
	var pairs []Pair
	index := map[string]int{}
	written := map[string]int{} // the line of each key that this mapping itself gives
	for entry := range slices.Chunk(y.Content, 2) {
		p := b.pair(entry[0], entry[1], depth+1)
		if p.Key.Kind == Invalid {
			return p.Key
		}
		if line, repeated := written[p.Key.Text]; repeated {
			b.invalid(p.Key.Pos, "duplicate key %q, first given on line %d; keep one of them", p.Key.Text, line)
			continue
		}
		written[p.Key.Text] = entry[0].Line

		given, merging := []Pair{p}, entry[0].Tag == "!!merge"
		if merging {
			given = b.merged(p)
		}
		for _, p := range given {
			if i, present := index[p.Key.Text]; !present {
				index[p.Key.Text] = len(pairs)
				pairs = append(pairs, p)
			} else if !merging {
				pairs[i] = p
			}
		}
	}
	return NewMap(b.pos(y), pairs...)
}

func (b *builder) pair(k, v *yaml.Node, depth int) Pair {
	key, value := b.build(k, depth), b.build(v, depth)
	switch key.Kind {
	case Null:
		key = NewText(key.Pos, key.Text)
	case List, Map:
		key = b.invalid(key.Pos, "a key must be a name, not a list or a mapping; a variable is written $name")
	}
	// A block starts on the line below its key, and an omitted value has no position, so errors point at the key.
	isBlock := len(v.Content) > 0 && v.Style&yaml.FlowStyle == 0
	if value.Kind != Invalid && (isBlock || isOmitted(v)) {
		value = value.At(key.Pos)
	}
	return Pair{key, value}
}

// merged returns the pairs that a merge key brings in, in order of precedence.
func (b *builder) merged(p Pair) []Pair {
	sources := []*Node{p.Value}
	if p.Value.Kind == List {
		sources = p.Value.Items
	}
	var pairs []Pair
	for _, source := range sources {
		if source.Kind != Map && source.Kind != Invalid {
			b.invalid(p.Key.Pos, "<< needs a mapping or a list of mappings, such as <<: *defaults")
		}
		pairs = append(pairs, source.Pairs...)
	}
	return pairs
}

// isOmitted reports whether y is a value that was left out, as after "key:".
func isOmitted(y *yaml.Node) bool { return y.Tag == "!!null" && y.Value == "" }
