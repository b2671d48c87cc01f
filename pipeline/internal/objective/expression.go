package objective

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/expr"
)

type expression struct {
	Value  expr.Expr `spec:"value,required" doc:"Must give one number for the batch."`
	Output string    `spec:"output" doc:"The layer that the expression calls output. Default: the last."`
	Target string    `spec:"target" doc:"The field that the expression calls target."`
	nameOption
	weightOption
}

func (e *expression) measure(b *batch) (measured, error) {
	names := slices.Clone(e.Value.Names())
	for _, option := range [][2]string{{"output", e.Output}, {"target", e.Target}} {
		if key, written := option[0], option[1]; written != "" {
			at := slices.Index(e.Value.Names(), key)
			if at < 0 {
				return measured{}, fmt.Errorf("the expression never reads %s; use that name in it, or remove the option", key)
			}
			names[at] = written
		}
	}
	inputs := make([]node, len(names))
	for i, name := range names {
		inputs[i] = b.net.Find(name, e.At("value"))
	}
	if slices.Contains(inputs, nil) {
		return measured{}, nil
	}
	value, err := b.net.Evaluate(&e.Value, inputs, e.At("value"))
	if err != nil {
		return measured{}, err
	}
	if value.Shape.Size() != 1 {
		return measured{}, fmt.Errorf("the value has shape %v, but must be one number; write mean(%v)", value.Shape, &e.Value)
	}
	return measured{mean: value.Reshape()}, nil
}
