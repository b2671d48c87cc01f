package model

import (
	"slices"

	"github.com/pipe/pipe/schema"
)

// block is a kind of layer that the spec defines.
type block struct {
	schema.Place
	Layers schema.Later[[]schema.Component[Kind]] `spec:"layers,required" doc:"Its layers. In them, input is the block's input and $p is an argument."`
	Params []string                               `spec:"params" doc:"The names of its arguments."`
}

func (b *block) Check(faults *schema.Faults) {
	for i, param := range b.Params {
		if slices.Contains([]string{"name", "input", "trainable"}, param) || slices.Index(b.Params, param) < i {
			faults.Errorf(b.At("params").Item(i), "every instance of the block already has an option %q; choose another name", param)
		}
	}
}

// instance is one use of a block.
type instance struct {
	single
	Args schema.Map[schema.Raw] `spec:",rest"`

	kind  string
	block *block
}

func (b *instance) Shorthand() string {
	if len(b.block.Params) == 0 {
		return ""
	}
	return b.block.Params[0]
}

func (b *instance) Check(faults *schema.Faults) {
	for _, arg := range b.Args {
		if !slices.Contains(b.block.Params, arg.Name) {
			options := slices.Concat(b.block.Params, []string{"name", "input", "trainable"})
			faults.Errorf(arg.Place, "block %s has no param %q%s", b.kind, arg.Name, schema.Suggest(arg.Name, options))
		}
	}
}

func (b *instance) expand(inside *scope) {
	for s := inside.outer; s != nil; s = s.outer {
		if s.kind == b.kind {
			inside.faults.Errorf(b.Place, "block %s contains itself; remove this layer", b.kind)
			return
		}
	}
	for _, param := range b.block.Params {
		if _, ok := b.Args.Get(param); !ok {
			inside.faults.Errorf(b.Place, "block %s needs a value for %q; add it to this layer's options", b.kind, param)
			return
		}
	}
	inside.addAll(b.block.Layers.Raw, b.Args)
}
