package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/pipe/pipe/schema/internal/tree"
)

// option is a field with a spec tag.
type option struct {
	name         string
	field        reflect.StructField // its Index starts at the outermost struct
	required     bool
	defaultValue *tree.Node // the default, or nil
}

func (o *option) doc() string { return o.field.Tag.Get("doc") }

// layout is what the tags of a struct declare.
type layout struct {
	options []option
	bare    string  // the option that a mapping without it stands for
	rest    *option // takes the keys of no other option
	places  [][]int // the indices of the Place fields
	// resume holds the resume tags by option. That of the struct as a whole is under "".
	resume map[string]string
}

var layouts sync.Map // from reflect.Type to *layout

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	l := &layout{resume: map[string]string{}}
	l.addFields(t, nil)
	layouts.Store(t, l)
	return l
}

func (l *layout) addFields(t reflect.Type, index []int) {
	for field := range t.Fields() {
		field.Index = slices.Concat(index, field.Index)
		switch tag, tagged := field.Tag.Lookup("spec"); {
		case tag == ",inline": // for a type parameter, which cannot be embedded
			l.addFields(field.Type, field.Index)
		case tagged:
			l.addOption(field, tag)
		case field.Type == reflect.TypeFor[Place]() && field.IsExported():
			l.places = append(l.places, field.Index)
		case field.Name == "_":
			l.resume[""] = field.Tag.Get("resume")
		case field.Anonymous && field.Type.Kind() == reflect.Struct:
			l.addFields(field.Type, field.Index)
		}
	}
}

func (l *layout) addOption(field reflect.StructField, tag string) {
	words := strings.Split(tag, ",")
	o := option{name: words[0], field: field, defaultValue: parseDefault(field)}
	if !field.IsExported() || l.find(o.name) != nil {
		panic(fmt.Sprintf("schema: the field %s must be exported, and its option %q declared only once", field.Name, o.name))
	}
	for _, flag := range words[1:] {
		switch flag {
		case "required":
			o.required = true
		case "bare":
			l.bare = o.name
		case "rest":
			l.rest = &o
			return
		default:
			panic(fmt.Sprintf("schema: the field %s has the unknown flag %q", field.Name, flag))
		}
	}
	l.options, l.resume[o.name] = append(l.options, o), field.Tag.Get("resume")
}

func parseDefault(field reflect.StructField) *tree.Node {
	text := field.Tag.Get("default")
	if text == "" {
		return nil
	}
	n, problems := tree.Parse(tree.Inline("", "", text))
	if len(problems) > 0 {
		panic(fmt.Sprintf("schema: the default of the field %s: %s", field.Name, problems[0].Problem))
	}
	return n
}

func (l *layout) find(name string) *option {
	if i := slices.IndexFunc(l.options, func(o option) bool { return o.name == name }); i >= 0 {
		return &l.options[i]
	}
	return nil
}

func (l *layout) names() []string {
	names := make([]string, len(l.options))
	for i, o := range l.options {
		names[i] = o.name
	}
	return names
}

func (l *layout) fillPlaces(into reflect.Value, v *value) {
	for _, index := range l.places {
		into.FieldByIndex(index).Set(reflect.ValueOf(v.place()))
	}
}
