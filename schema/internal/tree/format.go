package tree

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Format writes n as YAML that Parse reads back to the same values.
func Format(n *Node) []byte {
	root := libraryNode(n)
	root.Style &^= yaml.FlowStyle

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		panic(fmt.Sprintf("tree: untagged nodes of valid UTF-8 must encode: %v", err))
	}
	return out.Bytes()
}

// Line returns n as YAML in flow style, on one line.
func Line(n *Node) string {
	root := libraryNode(n)
	if root.Kind != yaml.ScalarNode {
		root.Style = yaml.FlowStyle // All that it holds then follows.
	}
	text, err := yaml.Marshal(root)
	if err != nil {
		panic(fmt.Sprintf("tree: untagged nodes of valid UTF-8 must encode: %v", err))
	}
	return strings.Join(strings.Fields(string(text)), " ")
}

// Plain returns n as the Go values that a YAML library would read from its Format, except that every key is a string.
func Plain(n *Node) (value any) {
	root := libraryNode(n)
	eachMapping(root, func(y *yaml.Node) {
		for pair := range slices.Chunk(y.Content, 2) {
			pair[0].Tag = "!!str"
		}
	})
	if err := root.Decode(&value); err != nil {
		panic(fmt.Sprintf("tree: untagged nodes with distinct keys must decode: %v", err))
	}
	return value
}

func eachMapping(y *yaml.Node, visit func(*yaml.Node)) {
	if y.Kind == yaml.MappingNode {
		visit(y)
	}
	for _, child := range y.Content {
		eachMapping(child, visit)
	}
}

func libraryNode(n *Node) *yaml.Node {
	y := &yaml.Node{Style: yaml.FlowStyle}
	switch n.Kind {
	case Null:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case List:
		y.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			y.Content = append(y.Content, libraryNode(item))
		}
	case Map:
		y.Kind = yaml.MappingNode
		for _, p := range n.Pairs {
			y.Content = append(y.Content, libraryScalar(p.Key), libraryNode(p.Value))
		}
	default:
		return libraryScalar(n)
	}
	for _, child := range y.Content {
		if child.Kind == yaml.MappingNode || child.Kind == yaml.SequenceNode && child.Style != yaml.FlowStyle {
			y.Style = 0
		}
	}
	return y
}

func libraryScalar(n *Node) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToValidUTF8(n.Text, "\ufffd")}
	tag := y.ShortTag()
	changesType := n.Quoted && tag != "!!str" || tag == "!!null" || y.Value == "<<"
	if changesType || strings.ContainsAny(y.Value, "()\n\r\u0085\u2028\u2029") {
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}

// Of returns the tree of a Go value, with every $ literal.
func Of(value any) (*Node, error) {
	var y yaml.Node
	if err := y.Encode(value); err != nil {
		return nil, err
	}
	b := builder{source: Inline("", "", ""), anchored: map[*yaml.Node]*Node{}}
	return b.build(&y, 0).Rewrite(func(leaf *Node) *Node {
		literal := *leaf
		literal.Literal = true
		return &literal
	}), nil
}
