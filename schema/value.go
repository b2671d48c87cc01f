package schema

import (
	"strings"

	"github.com/pipe/pipe/schema/internal/tree"
)

// value is what decoding made of a node: shorthands are expanded, defaults are filled in, and each scalar is
// in a canonical form. Places point into a tree of values, and a Document is one.
type value struct {
	shape tree.Kind
	pos   tree.Pos
	name  string // for messages, such as "batch.size"

	text    string
	quoted  bool
	items   []*value
	keys    []string
	members map[string]*value
	form    keyed // declares the members

	kind         string    // a component's kind; its members are the options
	bareNumber   bool      // the component is a bare number
	single       bool      // it is a single value written in place of a List
	forEveryAxis bool      // it is one number written as a Size
	deferred     *deferred // set for a Raw

	written        bool // false for a default
	recorded       bool
	broken         bool // there is an error at or under it
	membersUnknown bool // an error leaves it unknown which members were meant to be given
	failed         bool // the node could not be decoded at all
}

func (v *value) place() Place { return Place{v.pos, v} }

// nameOf names a member or an item.
func (v *value) nameOf(key string) string {
	if v.bareNumber {
		return v.name
	}
	return joinPath(v.name, key)
}

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func (v *value) put(key string, member *value) {
	if v.members == nil {
		v.members = map[string]*value{}
	}
	if v.members[key] == nil {
		v.keys = append(v.keys, key)
	}
	v.members[key] = member
}

// add takes in a decoded member.
func (v *value) add(key string, member *value) {
	v.put(key, member)
	v.broken = v.broken || member.broken
}

// addItem takes in a decoded item.
func (v *value) addItem(item *value) {
	v.items = append(v.items, item)
	v.broken = v.broken || item.broken
}

// verbatim returns the value of a node whose type is not known.
func verbatim(n *tree.Node) *value {
	v := &value{pos: n.Pos, written: true}
	v.copy(n)
	return v
}

func (v *value) copy(n *tree.Node) {
	v.shape, v.text, v.quoted = n.Kind, n.Text, n.Quoted
	v.broken = v.broken || n.Kind == tree.Invalid
	for _, item := range n.Items {
		v.addItem(verbatim(item))
	}
	for _, p := range n.Pairs {
		v.add(p.Key.Text, verbatim(p.Value))
	}
}

// escape protects the dollars in text from being read as references.
func escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }
