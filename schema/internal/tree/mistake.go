package tree

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	quoteBang  = `put quotes round an expression that starts with "!"`
	quoteComma = "put quotes round an expression that holds a comma"
)

// harmlessTags are those that programs write when they dump YAML.
var harmlessTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}

// findMistake returns an Invalid node if y is valid YAML that cannot be what its writer meant, and else nil.
func (b *builder) findMistake(y *yaml.Node) *Node {
	switch tagged := y.Style&yaml.TaggedStyle != 0; {
	case tagged && !slices.Contains(harmlessTags, y.Tag):
		return b.invalid(b.pos(y), "YAML reads %q as a tag, and specs have none; %s, or use extends to include a file", y.Tag, quoteBang)
	case !tagged && y.Kind == yaml.ScalarNode && !isOmitted(y) && b.firstRune(y) == '!':
		// The library drops the "!" of "! x" without a trace.
		return b.invalid(b.pos(y), `YAML reads "!" as a tag; %s`, quoteBang)
	case y.Style&yaml.FlowStyle == 0:
		return nil
	}
	if start := splitCall(y); start != nil {
		return b.invalid(b.pos(start), "inside {} or [], YAML ends %q at the comma; %s", start.Value, quoteComma)
	}
	if key := keyWithoutSpace(y); key != nil {
		return b.invalid(b.pos(key), "%q needs a space after the colon; write %q", key.Value, strings.Replace(key.Value, ":", ": ", 1))
	}
	return nil
}

func (b *builder) firstRune(y *yaml.Node) rune {
	if b.line != y.Line {
		b.line, b.runes = y.Line, []rune(b.source.line(y.Line))
	}
	if y.Column < 1 || y.Column > len(b.runes) {
		return 0
	}
	return b.runes[y.Column-1]
}

// splitCall finds the "f(a" of {value: f(a, b)}: a parenthesis that one entry opens and a later one closes.
func splitCall(flow *yaml.Node) *yaml.Node {
	var start *yaml.Node
	for _, y := range flow.Content {
		if y.Kind == yaml.MappingNode && len(y.Content) == 2 { // as in [expr: f(a, b)]
			y = y.Content[1]
		}
		if !isPlain(y) {
			continue
		}
		if open := openParentheses(y.Value); open > 0 && start == nil {
			start = y
		} else if open < 0 && start != nil {
			return start
		}
	}
	return nil
}

func openParentheses(text string) int { return strings.Count(text, "(") - strings.Count(text, ")") }

// keyWithoutSpace finds the "size:64" of {size:64}, which YAML reads as a key with no value.
func keyWithoutSpace(flow *yaml.Node) *yaml.Node {
	if flow.Kind != yaml.MappingNode {
		return nil
	}
	for entry := range slices.Chunk(flow.Content, 2) {
		if key := entry[0]; isPlain(key) && isOmitted(entry[1]) && strings.Contains(key.Value, ":") {
			return key
		}
	}
	return nil
}

func isPlain(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.Style == 0 }
