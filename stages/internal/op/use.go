package op

import (
	"slices"

	"github.com/pipe/pipe/schema"
)

// Use is an op in a spec, with the fields that it works on. It can be found without any data.
type Use struct {
	schema.Component[Op]
	Targets []string
}

// Uses follows some fields through ops, and gives those that there are in the end.
func Uses(ops []schema.Component[Op], fields []string) (uses []Use, after []string) {
	for _, o := range ops {
		if o.Value == nil {
			continue
		}
		u := Use{o, o.Value.fields()}
		if len(u.Targets) == 0 && len(fields) > 0 {
			u.Targets = []string{fields[max(DefaultField(fields), 0)]}
		}
		for _, name := range u.Writes() {
			if !slices.Contains(fields, name) {
				fields = append(slices.Clip(fields), name)
			}
		}
		uses = append(uses, u)
	}
	return uses, fields
}

// Writes gives the fields that take the op's results.
func (u Use) Writes() []string {
	switch {
	case u.Value.traits()&perSample != 0:
		return nil
	case intoOf(u.Value) != "":
		return []string{intoOf(u.Value)}
	}
	return u.Targets
}

// Reads gives the fields that the op makes one of its results from.
func (u Use) Reads(result string) []string {
	switch o := u.Value.(type) {
	case *expression:
		return o.Value.Names()
	case interface{ joint() }:
		return u.Targets
	}
	if intoOf(u.Value) != "" {
		return u.Targets
	}
	return []string{result}
}

// Made lists the fields that ops write before any reads them, and that therefore need not come from the source.
func Made(ops []schema.Component[Op]) (made []string) {
	var read []string
	uses, _ := Uses(ops, nil)
	for _, u := range uses {
		for _, name := range u.Writes() {
			if read = append(read, u.Reads(name)...); !slices.Contains(read, name) {
				made = append(made, name)
			}
		}
	}
	return made
}
