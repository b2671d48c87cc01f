package schema

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pipe/pipe/schema/internal/tree"
)

const namePattern = `[\pL_][\pL\pN_-]*`

var (
	variableName   = regexp.MustCompile(`^` + namePattern + `$`)
	wholeReference = regexp.MustCompile(`^\$` + namePattern + `$`)
	// reference finds $$, ${…} even if it is left open, and $name.
	reference = regexp.MustCompile(`\$(\$|\{[^}]*\}?|[\pL_][\pL\pN_]*)`)
)

// scope holds the names that $ can refer to: a spec's variables, or a block's arguments, which hide them.
// A nil scope is empty.
//
// A reference that fails gives an Invalid node, so the error is reported by whoever comes to need the value.
type scope struct {
	outer    *scope
	bindings map[string]*binding
	pending  []string // the names being resolved, outermost first
	anchors  anchors  // shared by all the scopes of a document
}

type binding struct {
	node     *tree.Node
	scope    *scope // where node was written
	resolved *tree.Node
}

func newScope(outer *scope) *scope {
	s := &scope{outer: outer, bindings: map[string]*binding{}, anchors: anchors{}}
	if outer != nil {
		s.anchors = outer.anchors
	}
	return s
}

func (s *scope) bind(name string, n *tree.Node, written *scope) {
	s.bindings[name] = &binding{node: n, scope: written}
}

// owner returns the innermost scope that binds a name, or nil.
func (s *scope) owner(name string) *scope {
	for s != nil && s.bindings[name] == nil {
		s = s.outer
	}
	return s
}

func (s *scope) names() []string {
	if s == nil {
		return nil
	}
	return append(slices.Sorted(maps.Keys(s.bindings)), s.outer.names()...)
}

// lookup returns the fully resolved value of a name that is used at a position.
func (s *scope) lookup(name string, at tree.Pos) *tree.Node {
	owner := s.owner(name)
	if owner == nil {
		return tree.NewInvalid(at, "unknown variable %q%s", truncate(name), s.suggest(name))
	}
	b := owner.bindings[name]
	if b.resolved != nil {
		return b.resolved
	}
	if i := slices.Index(owner.pending, name); i >= 0 {
		return tree.NewInvalid(at, "variables form a cycle, $%s uses $%s; give one of them a value",
			strings.Join(owner.pending[i:], " uses $"), name)
	}
	if len(owner.pending) >= tree.MaxDepth {
		return tree.NewInvalid(at, "variables use one another more than %d deep; give one of them a value", tree.MaxDepth)
	}
	owner.pending = append(owner.pending, name)
	b.resolved = b.scope.resolveAll(b.node)
	owner.pending = owner.pending[:len(owner.pending)-1]
	return b.resolved
}

func (s *scope) suggest(name string) string {
	const mostNames = 1000 // With more, a spec that also has many mistakes would take minutes to check.
	if s != nil && len(s.bindings) <= mostNames {
		if near := nearest(name, s.names()); near != "" {
			return Suggest(near, []string{near})
		}
	}
	return "; define it under vars, or write $$ for a dollar"
}

// resolveAll replaces every reference in n.
func (s *scope) resolveAll(n *tree.Node) *tree.Node {
	size := 0
	resolved := n.Rewrite(func(leaf *tree.Node) *tree.Node {
		if size <= tree.MaxNodes { // past that, the result is refused anyway
			leaf = s.resolve(leaf)
			size += leaf.Size()
		}
		return leaf
	})
	if excess := resolved.LimitExceeded(); excess != "" {
		return tree.NewInvalid(n.Pos, "%s", excess)
	}
	return resolved
}

// resolve replaces the references in a scalar, and returns any other node as it is.
func (s *scope) resolve(n *tree.Node) *tree.Node {
	switch {
	case n.Kind != tree.Scalar || n.Literal || !strings.Contains(n.Text, "$"):
		return n
	case !wholeReference.MatchString(n.Text):
		return s.interpolate(n)
	}
	found := *s.lookup(n.Text[1:], n.Pos)
	if found.Kind == tree.Invalid {
		found.Text = n.Text
		return &found
	}
	if found.Via == "" {
		found.Via = fmt.Sprintf("%s is set at %v", n.Text, found.Pos)
	}
	found.Pos, found.Written = n.Pos, n
	return &found
}

// interpolate replaces the references inside a string. If one fails, the others are still replaced.
func (s *scope) interpolate(n *tree.Node) *tree.Node {
	result := &tree.Node{Kind: tree.Scalar, Pos: n.Pos, Dir: n.Dir, Quoted: true, Literal: true, Written: n}
	var text strings.Builder
	end := 0
	for _, span := range reference.FindAllStringIndex(n.Text, -1) {
		text.WriteString(n.Text[end:span[0]])
		end = span[1]
		switch part := s.piece(n.Text[span[0]:end], n); {
		case part.Kind == tree.Invalid:
			if result.Kind != tree.Invalid {
				result = tree.NewInvalid(part.Pos, "%s", part.Problem)
			}
			text.WriteString(n.Text[span[0]:end])
		case text.Len()+len(part.Text) > tree.MaxBytes:
			return tree.NewInvalid(n.Pos, "this text expands to more than 4 MiB; use fewer variables inside one another")
		default:
			if text.Len() == 0 && part.Text != "" && part.Dir != "" {
				result.Dir = part.Dir
			}
			text.WriteString(part.Text)
		}
	}
	result.Text = text.String() + n.Text[end:]
	return result
}

// piece returns the scalar that one match of reference stands for inside the string n.
func (s *scope) piece(match string, n *tree.Node) *tree.Node {
	name, braced := strings.CutPrefix(match[1:], "{")
	name, closed := strings.CutSuffix(name, "}")
	switch variable, inEnvironment := strings.CutPrefix(name, "env:"); {
	case match == "$$":
		return tree.NewText(n.Pos, "$")
	case !braced && s.owner(name) != nil:
		return tree.NewInvalid(n.Pos, "$%s is only replaced as a whole value; write ${%[1]s} inside text, or $$ for a dollar", name)
	case !braced:
		return tree.NewText(n.Pos, match)
	case !closed:
		return tree.NewInvalid(n.Pos, `"${" is never closed; add the "}", or write $$ for a dollar`)
	case inEnvironment:
		if text, ok := os.LookupEnv(variable); ok {
			return tree.NewText(n.Pos, text)
		}
		return tree.NewInvalid(n.Pos, "the environment variable %q is not set; set it, or write the value here", truncate(variable))
	}
	found := s.lookup(name, n.Pos)
	if found.Kind != tree.Scalar && found.Kind != tree.Invalid {
		return tree.NewInvalid(n.Pos, "${%s} is %s, which cannot go inside text; write $%[1]s as the whole value", name, describeNode(found))
	}
	return found
}

// mentions adds to names each variable that n refers to.
func mentions(n *tree.Node, names map[string]bool) {
	n.Walk(func(leaf *tree.Node) {
		if leaf.Literal {
			return
		}
		if wholeReference.MatchString(leaf.Text) {
			names[leaf.Text[1:]] = true
			return
		}
		for _, match := range reference.FindAllString(leaf.Text, -1) {
			names[strings.Trim(match, "${}")] = true
		}
	})
}
