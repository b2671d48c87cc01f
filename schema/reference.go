package schema

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
)

// Reference returns Markdown that documents the specs that [Load] decodes into root, a struct or a pointer to one:
// a table for each section and for each kind of component. Its headings start at the second level.
func Reference(root any, catalog Catalog) []byte {
	m := referenceWriter{titles: map[reflect.Type]string{}}
	m.printf("## Top level\n\n")
	m.table("", rootForm(root, catalog))
	m.printf("| `%s` | a path | | %s |\n| `%s` | a mapping | | %s |\n| `%s…` | any value | | %s |\n",
		extendsKey, extendsDoc, varsKey, varsDoc, ignoredPrefix, ignoredDoc)
	m.writeSections("##")
	for len(m.components) > 0 { // writing one may add others
		f := m.components[0]
		m.components = m.components[1:]
		m.component(f)
	}
	return m.out.Bytes()
}

type referenceWriter struct {
	out    bytes.Buffer
	titles map[reflect.Type]string // the heading of each type that has been met

	// What has been linked to, and is still to be written.
	sections   []structForm
	components []componentForm
}

func (m *referenceWriter) printf(format string, args ...any) { fmt.Fprintf(&m.out, format, args...) }

func (m *referenceWriter) writeSections(heading string) {
	for len(m.sections) > 0 {
		f := m.sections[0]
		m.sections = m.sections[1:]
		m.printf("\n%s %s\n\n", heading, m.titles[f.typ])
		m.table(m.titles[f.typ], f)
	}
}

func (m *referenceWriter) component(f componentForm) {
	m.printf("\n## %s\n", m.titles[f.typ])
	for _, k := range f.registry.named {
		m.printf("\n### %s (%s)\n\n%s\n", k.name, f.registry.noun, k.doc)
		if options := f.optionsForm(&k); len(options.layout.options) > 0 {
			m.printf("\n")
			m.table(k.name, options)
			m.writeSections("####")
		}
	}
}

func (m *referenceWriter) table(path string, f structForm) {
	if path != "" && f.layout.bare != "" {
		m.printf("A mapping without `%s` is short for `{%[1]s: that}`.\n\n", f.layout.bare)
	} else if path != "" && f.shorthand != "" {
		m.printf("A value in place of the options sets `%s`.\n\n", f.shorthand)
	}
	m.printf("| option | type | default | meaning |\n|---|---|---|---|\n")
	for _, o := range f.layout.options {
		defaultCell := ""
		if o.required {
			defaultCell = "required"
		} else if o.defaultValue != nil {
			defaultCell = "`" + o.field.Tag.Get("default") + "`"
		}
		m.row("`"+o.name+"`", m.typeOf(joinPath(path, o.name), f.optionForm(&o)), defaultCell, o.doc())
	}
	if f.layout.rest != nil {
		m.row("any other key", m.typeOf(joinPath(path, "NAME"), f.restForm().member("")), "", f.layout.rest.doc())
	}
}

func (m *referenceWriter) row(cells ...string) {
	for _, cell := range cells {
		m.printf("| %s ", strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell))
	}
	m.printf("|\n")
}

// typeOf describes the form of the option at a path, with links to the tables of its parts.
func (m *referenceWriter) typeOf(path string, f form) string {
	switch f := withoutPointers(f).(type) {
	case structForm:
		if m.titles[f.typ] == "" {
			m.titles[f.typ], m.sections = path, append(m.sections, f)
		}
		return m.link(m.titles[f.typ], f.typ)
	case componentForm:
		if m.titles[f.typ] == "" {
			m.titles[f.typ], m.components = "Kinds of "+f.registry.noun, append(m.components, f)
		}
		return m.link(f.describe(), f.typ)
	case listForm:
		return f.describeWith(m.typeOf(path, f.item()))
	case mapForm:
		return f.describeWith(m.typeOf(joinPath(path, "NAME"), f.member("")))
	case unionForm:
		return f.describeWith(func(alternative form) string { return m.typeOf(path, alternative) })
	case rawForm:
		if eventual := f.eventual(); eventual != nil {
			return m.typeOf(path, eventual)
		}
	}
	return f.describe()
}

func (m *referenceWriter) link(text string, t reflect.Type) string {
	anchor := strings.NewReplacer(".", "", " ", "-").Replace(strings.ToLower(m.titles[t]))
	return fmt.Sprintf("[%s](#%s)", text, anchor)
}
