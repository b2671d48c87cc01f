package schema

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/schema/internal/tree"
)

// Override changes one value of a spec. Its path is dotted, numbers in it pick a list's items, and it goes through
// shorthands as if they were written out. Its value is merged into what is there; null removes the key or item.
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
		return Override{}, fmt.Errorf("%q is not a path; join keys and list positions with dots, as in data.train.stages.0", clip(key.Text))
	case path[0] == extendsKey || strings.HasPrefix(path[0], ignoredPrefix):
		return Override{}, fmt.Errorf("%s is used up before overrides apply; override the value where it ends up", clip(path[0]))
	}
	return Override{key.Pos, path, value}, nil
}

// setter applies one override.
type setter struct {
	merger
	Override
}

// set returns base changed at the override's path, from a depth on. Base and the result are nil where absent.
func (s setter) set(f form, base *tree.Node, depth int) *tree.Node {
	switch {
	case depth == len(s.path) && s.value.Kind == tree.Null:
		return nil
	case depth == len(s.path):
		return s.merge(f, base, s.value)
	case base != nil && base.Kind == tree.Invalid:
		return base
	}
	current := &tree.Node{Pos: s.pos}
	if base != nil {
		current = s.peek(base)
	}
	index, err := strconv.Atoi(s.path[depth])
	byKey := narrow(f, tree.Wrap(s.path[depth], s.value))
	list, isList := narrow(f, tree.NewList(s.pos, s.value, s.value)).(indexed)
	_, isStruct := byKey.(structForm)

	switch k, isKeyed := byKey.(keyed); {
	case err == nil && isList:
		return s.setItem(list.item(), base, list.asList(current), index, depth)
	case err == nil && current.Kind == tree.List && !isStruct:
		return s.setItem(untyped, base, current, index, depth)
	case current.Kind == tree.List && !isStruct, isList && !isKeyed:
		return s.refuse(base, "%s is a list; pick an item by its position from 0, as in %[1]s.0", s.upTo(depth))
	case !isKeyed:
		return s.refuse(base, "%s is %s, and has no %q inside; set it as a whole", s.upTo(depth), f.describe(), s.path[depth])
	case isUnion(f) && !takes(k, current):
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
	full := f.expand(tree.NewMap(s.pos))
	if !base.IsAbsent() {
		if expanded := s.expand(f, base); expanded.Kind == tree.Map {
			full = expanded
		}
	}
	key, next := s.path[depth], depth+1
	switch f := f.(type) {
	case componentForm:
		return s.setKind(f, base, full, depth)
	case structForm:
		// A path may follow a shorthand as it is written: arrays.image, map.0.
		if _, err := strconv.Atoi(key); err == nil && f.shorthand != "" {
			key, next = f.shorthand, depth
		} else if f.find(key) == nil && f.bare != "" {
			key, next = f.bare, depth
		} else if f.member(key) == nil {
			return s.refuse(base, "%s", f.unknownKey(s.upTo(depth), key))
		}
	}
	old := full.Get(key)
	changed := s.set(f.member(key), old, next)
	if changed == old {
		return base
	}
	return full.With(tree.NewText(s.pos, key), changed)
}

// setKind goes through a component, and replaces it if the path names another kind.
func (s setter) setKind(f componentForm, base, full *tree.Node, depth int) *tree.Node {
	name := tree.NewText(s.pos, s.path[depth])
	old, current := full.Get(name.Text), ""
	if old == nil && len(full.Pairs) == 1 {
		current = full.Pairs[0].Key.Text
	}
	if k := f.find(current); k != nil && f.find(name.Text) == nil && f.optionsForm(k).find(name.Text) != nil {
		return s.refuse(base, "%q is an option of %s; write %s", name.Text, current,
			strings.Join(slices.Insert(slices.Clone(s.path), depth, current), "."))
	}
	switch options := s.set(f.member(name.Text), old, depth+1); {
	case options == old:
		return base
	case options == nil:
		return full.With(name, tree.NewMap(s.pos))
	case old != nil:
		return full.With(name, options)
	default:
		if _, err := strconv.Atoi(s.path[depth-1]); err == nil && current != "" && f.find(name.Text) != nil {
			s.faults.Warnf(Place{pos: s.pos}, "%s was %s, and is now %s; check the position if you meant to keep it",
				s.upTo(depth), current, name.Text)
		}
		return tree.Wrap(name.Text, options).At(s.pos)
	}
}

func (s setter) upTo(depth int) string { return strings.Join(s.path[:depth], ".") }

// refuse reports an override that cannot apply, and returns base unchanged.
func (s setter) refuse(base *tree.Node, format string, args ...any) *tree.Node {
	s.faults.Errorf(Place{pos: s.pos}, format, args...)
	return base
}
