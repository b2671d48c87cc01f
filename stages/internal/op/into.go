package op

import (
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Destination is the option of the ops that can leave their field as it is, and store their result in another.
type Destination struct {
	Into string `spec:"into" doc:"The field that takes the result, which may be new. The default is the same field."`
}

func (d Destination) into() string { return d.Into }

// intoOf gives the name in an op's option into, or "" if it has none.
func intoOf(o Op) string {
	if d, ok := o.(interface{ into() string }); ok {
		return d.into()
	}
	return ""
}

// destination finds the field in which an op stores what it makes of the field source, and adds it if it is new.
func (c *Compiler) destination(o Op, source int) int {
	name := intoOf(o)
	if name == "" {
		return source
	}
	field := sample.Index(c.Fields, name)
	if field < 0 {
		field, c.Fields = len(c.Fields), append(c.Fields, sample.Field{Name: name})
	}
	if gaps := c.Gaps[c.Fields[source].Name]; gaps != nil {
		c.Gaps[name] = gaps
	} else {
		delete(c.Gaps, name)
	}
	return field
}

// WarnOfUnusedInto is for a chain of which only the first field is kept. It warns of each op whose into takes its
// result where that field never gets it. The ops are those that the chain was compiled from.
func (c *Compiler) WarnOfUnusedInto(chain Chain, ops []schema.Component[Op]) {
	kept, _ := chain.Only(0)
	for i, o := range ops {
		if name := intoOf(o.Value); name != "" && !slices.ContainsFunc(kept.steps, func(s step) bool { return s.number == i }) {
			c.Faults.NamedWarnf(warning.NoEffect, o.At("into"), "%s has no effect, since it stores its result in %q, and only %q is kept; remove into",
				o.Kind, name, chain.Out[0].Name)
		}
	}
}
