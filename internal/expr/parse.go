// Package expr parses the tensor expressions of a spec, such as mean(abs(x - y)), which broadcast as NumPy's do.
// It adds them to a model's graph, or runs them on single samples in the input pipeline.
package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxTokens bounds the parser's recursion and the size of the graph.
const maxTokens = 4096

// Expr is a parsed expression.
type Expr struct {
	root  *node
	names []string
}

// node is a number, a name, or a call of a function or an operator.
type node struct {
	text  string // as written
	value float64
	name  string
	call  *function
	args  []*node
}

// Names lists the names that e reads, each once, in the order written.
func (e *Expr) Names() []string { return e.names }

func (e *Expr) String() string { return e.root.text }

// Parse reads an expression.
func Parse(text string) (*Expr, error) {
	tokens, err := scan(text)
	if err != nil {
		return nil, err
	}
	if len(tokens) > maxTokens {
		return nil, fmt.Errorf("the expression has more than %d parts; split it up", maxTokens)
	}
	p := parser{text: text, tokens: tokens}
	root, err := p.binary(0)
	if err != nil {
		return nil, err
	}
	if p.peek().kind != end {
		return nil, p.peek().unexpected("an operator")
	}
	return &Expr{root, p.names}, nil
}

// UnmarshalText parses e from a spec.
func (e *Expr) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*e = *parsed
	}
	return err
}

type parser struct {
	text   string
	tokens []token
	names  []string
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) accept(text string) bool {
	if t := p.peek(); t.kind != symbol || t.text != text {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

// since is the text from start up to the next token.
func (p *parser) since(start token) string { return strings.TrimSpace(p.text[start.at:p.peek().at]) }

// levels holds the binary operators, from the loosest to the tightest.
var levels = [][]string{{"||"}, {"&&"}, {"==", "!="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "/"}}

func (p *parser) binary(level int) (*node, error) {
	if level == len(levels) {
		return p.unary()
	}
	start := p.peek()
	left, err := p.binary(level + 1)
	for err == nil {
		operator := p.peek().text
		if !slices.Contains(levels[level], operator) || !p.accept(operator) {
			break
		}
		var right *node
		right, err = p.binary(level + 1)
		left = &node{text: p.since(start), call: operators[operator], args: []*node{left, right}}
	}
	return left, err
}

func (p *parser) unary() (*node, error) {
	start := p.peek()
	if prefix, ok := prefixes[start.text]; ok && p.accept(start.text) {
		operand, err := p.unary()
		return &node{text: p.since(start), call: prefix, args: []*node{operand}}, err
	}
	operand, err := p.operand()
	for err == nil && p.accept("[") {
		operand, err = p.subscript(start, operand)
	}
	return operand, err
}

func (p *parser) operand() (*node, error) {
	start := p.peek()
	if p.accept("(") {
		inner, err := p.binary(0)
		if err == nil && !p.accept(")") {
			err = p.peek().unexpected(`")"`)
		}
		return inner, err
	}
	if start.kind != number && start.kind != name {
		return nil, start.unexpected("a number, a name or a call")
	}
	p.tokens = p.tokens[1:]
	if start.kind == number {
		value, err := strconv.ParseFloat(strings.ReplaceAll(start.text, "_", ""), 32)
		if err != nil {
			return nil, fmt.Errorf("the number %s is too large for float32", start.text)
		}
		return &node{text: start.text, value: value}, nil
	}
	if p.accept("(") {
		return p.arguments(start)
	}
	if !slices.Contains(p.names, start.text) {
		p.names = append(p.names, start.text)
	}
	return &node{text: start.text, name: start.text}, nil
}

func (p *parser) arguments(start token) (*node, error) {
	f, err := lookUp(start.text)
	if err != nil {
		return nil, err
	}
	call := &node{call: f}
	for !p.accept(")") {
		if len(call.args) > 0 && !p.accept(",") {
			return nil, p.peek().unexpected(`"," or ")"`)
		}
		arg, err := p.binary(0)
		if err != nil {
			return nil, err
		}
		call.args = append(call.args, arg)
	}
	call.text = p.since(start)
	if len(call.args) < f.arity || len(call.args) > f.arity && !f.axes {
		return nil, fmt.Errorf("%s has %d arguments, but %s takes %d%s", call.text, len(call.args), start.text, f.arity, f.hint)
	}
	return call, nil
}
