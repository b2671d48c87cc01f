package schema

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema/internal/tree"
)

// Override changes one value of a spec. Its path is dotted, and a number in it picks an item of a list. The path treats
// shorthands as if they were written out. Its value is merged into what is there, and null removes the key or item.
type Override struct {
	pos   tree.Pos
	path  []string
	value *tree.Node
}

// ParseOverride reads PATH=VALUE, where VALUE is YAML. Relative paths in it start at the working directory.
func ParseOverride(arg string) (Override, error) {
	o, err := parseOverride(arg)
	if err != nil {
		return Override{}, newFault(Place{pos: tree.Pos{File: "--set " + arg}}, "%v", err)
	}
	return o, nil
}

func parseOverride(arg string) (Override, error) {
	path, text, ok := strings.Cut(arg, "=")
	if !ok {
		return Override{}, errors.New("needs PATH=VALUE, such as train.epochs=2")
	}
	if strings.TrimSpace(text) == "" {
		return Override{}, errors.New(`needs a value after the "="; null removes the key, and "" is empty text`)
	}
	dir, err := os.Getwd()
	if err != nil {
		return Override{}, err
	}
	source := tree.Inline("--set "+arg, dir, text)
	value, problems := tree.Parse(source)
	if len(problems) > 0 {
		return Override{}, errors.New(problems[0].Problem)
	}
	return newOverride(tree.NewText(source.Pos(), path), value)
}

func newOverride(key, value *tree.Node) (Override, error) {
	path := strings.Split(strings.TrimSpace(key.Text), ".")
	switch {
	case slices.Contains(path, "") || strings.ContainsAny(key.Text, "[]") || len(path) > tree.MaxDepth:
		return Override{}, fmt.Errorf("%q is not a path; join keys and list positions with dots, as in data.train.stages.0", truncate(key.Text))
	case path[0] == extendsKey || strings.HasPrefix(path[0], ignoredPrefix):
		return Override{}, fmt.Errorf("%s is used up before overrides apply; override the value where it ends up", truncate(path[0]))
	}
	return Override{key.Pos, path, value}, nil
}

// setter applies one override.
type setter struct {
	merger   merger
	override Override
}

// set applies the override's path, from the given depth on, to base. An absent base or result is nil.
func (s setter) set(f form, base *tree.Node, depth int) *tree.Node {
	switch {
	case depth == len(s.override.path) && s.override.value.Kind == tree.Null:
		return nil
	case depth == len(s.override.path):
		return s.merger.merge(f, base, s.override.value)
	case base != nil && base.Kind == tree.Invalid:
		return base
	}
	current := &tree.Node{Pos: s.override.pos}
	if base != nil {
		current = s.merger.peek(base)
	}
	index, err := strconv.Atoi(s.override.path[depth])
	byKey := concreteForm(f, tree.Wrap(s.override.path[depth], s.override.value))
	list, isList := concreteForm(f, tree.NewList(s.override.pos, s.override.value, s.override.value)).(indexed)
	_, isStruct := byKey.(structForm)

	switch k, isKeyed := byKey.(keyed); {
	case err == nil && isList:
		return s.setItem(list.item(), base, list.asList(current), index, depth)
	case err == nil && current.Kind == tree.List && !isStruct:
		return s.setItem(untyped, base, current, index, depth)
	case current.Kind == tree.List && !isStruct, isList && !isKeyed:
		return s.refuse(base, "%s is a list; pick an item by its position from 0, as in %[1]s.0", s.upTo(depth))
	case !isKeyed:
		return s.refuse(base, "%s is %s, and has no %q inside; set it as a whole", s.upTo(depth), f.describe(), s.override.path[depth])
	case isUnion(f) && !accepts(k, current):
		return s.setKey(k, nil, depth)
	default:
		return s.setKey(k, base, depth)
	}
}

func (s setter) setItem(item form, base, list *tree.Node, index, depth int) *tree.Node {
	if base.IsAbsent() || len(list.Items) == 0 {
		return s.refuse(base, "%s has no items; set the whole list", s.upTo(depth))
	}
	if index < 0 || index >= len(list.Items) {
		return s.refuse(base, "%s has no item %d; its positions run from 0 to %d", s.upTo(depth), index, len(list.Items)-1)
	}
	items := slices.Clone(list.Items)
	if items[index] = s.set(item, items[index], depth+1); items[index] == nil {
		items = slices.Delete(items, index, index+1)
	}
	return tree.NewList(list.Pos, items...)
}

func (s setter) setKey(f keyed, base *tree.Node, depth int) *tree.Node {
	full := f.expand(tree.NewMap(s.override.pos))
	if !base.IsAbsent() {
		if expanded := s.merger.expand(f, base); expanded.Kind == tree.Map {
			full = expanded
		}
	}
	key, next := s.override.path[depth], depth+1
	switch f := f.(type) {
	case componentForm:
		return s.setKind(f, base, full, depth)
	case structForm:
		// A path may follow a shorthand as it is written: arrays.image, map.0.
		if _, err := strconv.Atoi(key); err == nil && f.shorthand != "" {
			key, next = f.shorthand, depth
		} else if f.layout.find(key) == nil && f.layout.bare != "" {
			key, next = f.layout.bare, depth
		} else if f.member(key) == nil {
			return s.refuse(base, "%s", f.unknownKey(s.upTo(depth), key))
		}
	}
	old := full.Get(key)
	changed := s.set(f.member(key), old, next)
	if changed == old {
		return base
	}
	return full.With(tree.NewText(s.override.pos, key), changed)
}

// setKind goes through a component, and replaces it if the path names another kind.
func (s setter) setKind(f componentForm, base, full *tree.Node, depth int) *tree.Node {
	name := tree.NewText(s.override.pos, s.override.path[depth])
	old, current := full.Get(name.Text), ""
	if old == nil && len(full.Pairs) == 1 {
		current = full.Pairs[0].Key.Text
	}
	if k := f.registry.find(current); k != nil && f.registry.find(name.Text) == nil && f.optionsForm(k).layout.find(name.Text) != nil {
		return s.refuse(base, "%q is an option of %s; write %s", name.Text, current,
			strings.Join(slices.Insert(slices.Clone(s.override.path), depth, current), "."))
	}
	switch options := s.set(f.member(name.Text), old, depth+1); {
	case options == old:
		return base
	case options == nil:
		return full.With(name, tree.NewMap(s.override.pos))
	case old != nil:
		return full.With(name, options)
	default:
		if _, err := strconv.Atoi(s.override.path[depth-1]); err == nil && current != "" && f.registry.find(name.Text) != nil {
			s.merger.faults.NamedWarnf(warning.ReplacedItem, Place{pos: s.override.pos}, "%s was %s, and is now %s; check the position if you meant to keep it",
				s.upTo(depth), current, name.Text)
		}
		return tree.Wrap(name.Text, options).At(s.override.pos)
	}
}

func (s setter) upTo(depth int) string { return strings.Join(s.override.path[:depth], ".") }

// refuse reports an override that cannot apply, and returns base unchanged.
func (s setter) refuse(base *tree.Node, format string, args ...any) *tree.Node {
	s.merger.faults.Errorf(Place{pos: s.override.pos}, format, args...)
	return base
}
