package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strconv"

	"github.com/pipe/pipe/schema/internal/tree"
)

// JSONSchema returns a JSON Schema (draft 2020-12) for the specs that [Load] decodes into root, a struct or a
// pointer to one. It is for editors, and accepts more than Load does: it cannot follow a $ reference, it takes any
// kind inside a [Later], and it demands options only inside lists, since others may come from an extended file.
func JSONSchema(root any, catalog Catalog) []byte {
	g := generator{refs: map[definition]object{}, defs: object{
		"reference": object{"type": "string", "pattern": `^\$[^$ ]+$|\$\{`, "description": "$name, or text that holds ${name} or ${env:NAME}."},
	}}
	top := g.mapping(rootForm(root, catalog))
	maps.Copy(top["properties"].(object), object{
		extendsKey: object{"type": []string{"string", "null"}, "description": extendsDoc},
		varsKey:    object{"type": []string{"object", "null"}, "description": varsDoc},
	})
	maps.Copy(top, object{
		"$schema":           "https://json-schema.org/draft/2020-12/schema",
		"$defs":             g.defs,
		"patternProperties": object{"^" + ignoredPrefix: true},
	})
	text, err := json.MarshalIndent(top, "", "  ")
	if err != nil {
		panic(fmt.Sprintf("schema: maps of strings and finite numbers must encode: %v", err))
	}
	return append(text, '\n')
}

func rootForm(root any, catalog Catalog) structForm {
	t := reflect.TypeOf(root)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return newStructForm(catalog, reflect.New(t).Interface())
}

type object = map[string]any

var (
	jsonNull      = object{"type": "null"}
	jsonReference = object{"$ref": "#/$defs/reference"}
)

func anyOf(schemas ...any) object { return object{"anyOf": schemas} }

func matching(pattern string) object {
	return object{"type": "string", "pattern": "^(" + pattern + ")$"}
}

type generator struct {
	defs    object
	refs    map[definition]object
	context schemaContext
}

// schemaContext is what a schema depends on besides its type.
type schemaContext struct {
	inLater bool // inside a Later, whose owner may add kinds
	inList  bool // inside a list, which is never merged, so that its required options must be there
}

// definition identifies a schema that is written once, which also lets a type hold itself.
type definition struct {
	typ     reflect.Type
	context schemaContext
}

var nonWord = regexp.MustCompile(`\W+`)

func (g generator) define(name string, t reflect.Type, build func() object) object {
	id := definition{t, g.context}
	if g.refs[id] == nil {
		stem := nonWord.ReplaceAllString(name, "_")
		name = stem
		for i := 2; name == "" || g.defs[name] != nil; i++ {
			name = stem + strconv.Itoa(i)
		}
		g.refs[id], g.defs[name] = object{"$ref": "#/$defs/" + name}, true
		g.defs[name] = build()
	}
	return g.refs[id]
}

// item returns the schema of a list's item.
func (g generator) item(f form) object {
	g.context.inList = true
	return anyOf(append(g.spellings(f), jsonReference)...)
}

// member returns the schema of a key's value, which null removes.
func (g generator) member(f form) object {
	return anyOf(append(g.spellings(f), jsonReference, jsonNull)...)
}

// requiredOptions returns the options of f that cannot be left out here.
func (g generator) requiredOptions(f structForm) []string {
	var names []string
	for _, o := range f.layout.options {
		if o.required && g.context.inList {
			names = append(names, o.name)
		}
	}
	return names
}

// spellings returns one schema for each way in which f can be written.
func (g generator) spellings(f form) []any {
	switch f := withoutPointers(f).(type) {
	case boolForm:
		return []any{object{"type": "boolean"}, object{"enum": []string{"yes", "no", "on", "off"}}}
	case numberForm:
		return numberSpellings(f)
	case textForm:
		if len(f.choices) > 0 {
			return []any{object{"enum": f.choices}}
		}
	case sizeForm:
		return append(g.spellings(f.item()), object{"type": "array", "items": g.item(f.item()), "minItems": 2, "maxItems": 2})
	case anySizeForm:
		return append(g.spellings(f.item()), object{"type": "array", "items": g.item(f.item()), "minItems": 2, "maxItems": 3})
	case listForm:
		return g.listSpellings(f)
	case mapForm:
		return []any{object{"type": "object", "additionalProperties": g.member(f.member(""))}}
	case structForm:
		return []any{g.define(f.typ.Name(), f.typ, func() object { return anyOf(g.structSpellings(f)...) })}
	case componentForm:
		return []any{g.define(f.registry.noun, f.typ, func() object { return anyOf(g.componentSpellings(f)...) })}
	case unionForm:
		return []any{anyOf(g.unionSpellings(f)...)}
	case rawForm:
		if g.context.inLater = true; f.eventual() != nil {
			return g.spellings(f.eventual())
		}
		return []any{true}
	}
	return []any{object{"type": []string{"string", "number", "boolean"}}}
}

func numberSpellings(f numberForm) []any {
	spellings := []any{matching(f.syntax.pattern)}
	if f.syntax.zero != "" {
		spellings = append(spellings, object{"const": f.syntax.zero})
	}
	if f.syntax.jsonType == "" {
		return append(spellings, object{"const": 0})
	}
	number := object{"type": f.syntax.jsonType}
	for _, b := range f.limits.bounds {
		number[b.relation.keyword] = b.number(f.syntax.parse)
	}
	return append([]any{number}, spellings...)
}

func (g generator) listSpellings(f listForm) []any {
	list := object{"type": "array", "items": g.item(f.item())}
	if f.isArray() {
		list["minItems"], list["maxItems"] = f.typ.Len(), f.typ.Len()
	}
	if f.acceptsSingle {
		return append(g.spellings(f.item()), list)
	}
	return []any{list}
}

func (g generator) unionSpellings(f unionForm) []any {
	var spellings []any
	for _, alternative := range f.alternatives() {
		spellings = append(spellings, g.spellings(alternative)...)
	}
	return spellings
}

func (g generator) mapping(f structForm) object {
	properties := object{}
	for _, o := range f.layout.options {
		property := g.member(f.optionForm(&o))
		if doc := o.doc(); doc != "" {
			property["description"] = doc
		}
		if o.defaultValue != nil {
			property["default"] = jsonValue(o.defaultValue)
		}
		properties[o.name] = property
	}
	mapping := object{"type": "object", "properties": properties, "additionalProperties": false}
	if demanded := g.requiredOptions(f); demanded != nil {
		mapping["required"] = demanded
	}
	if f.layout.rest != nil {
		mapping["additionalProperties"] = g.member(f.restForm().member(""))
	}
	return mapping
}

func (g generator) structSpellings(f structForm) []any {
	spellings := []any{g.mapping(f)}
	if f.layout.bare != "" {
		spellings = append(spellings, object{"type": "object", "not": object{"required": []string{f.layout.bare}}, "anyOf": g.spellings(f.member(f.layout.bare))})
	}
	if f.shorthand != "" {
		spellings = append(spellings, object{"not": object{"type": "object"}, "anyOf": g.spellings(f.member(f.shorthand))})
	}
	return spellings
}

func (g generator) componentSpellings(f componentForm) []any {
	var spellings []any
	kinds := object{}
	for _, k := range f.registry.named {
		form := f.optionsForm(&k)
		options := append(g.structSpellings(form), jsonReference)
		if g.requiredOptions(form) == nil {
			options = append(options, jsonNull)
			spellings = append(spellings, object{"const": k.name, "description": k.doc})
		}
		kinds[k.name] = object{"anyOf": options, "description": k.doc}
	}
	if f.registry.scalar != nil {
		spellings = append(spellings, g.spellings(f.numberForm())...)
	}
	if g.context.inLater {
		spellings = append(spellings, object{"type": "string"})
	}
	return append(spellings, object{"type": "object", "properties": kinds, "additionalProperties": g.context.inLater, "minProperties": 1, "maxProperties": 1})
}

// jsonValue returns a default as an editor should offer it.
func jsonValue(n *tree.Node) any {
	switch n.Kind {
	case tree.List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = jsonValue(item)
		}
		return items
	case tree.Map:
		members := object{}
		for _, p := range n.Pairs {
			members[p.Key.Text] = jsonValue(p.Value)
		}
		return members
	}
	if !n.Quoted && json.Valid([]byte(n.Text)) {
		return json.RawMessage(n.Text)
	}
	return n.Text
}
