package objective

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/internal/program"
)

// regression holds the options of the losses that are the mean of a function of each error.
type regression struct {
	targetOptions
	weightOption
}

func (r *regression) mean(b *batch, of func(difference node) node) (node, error) {
	output, target, err := r.pair(b, alike)
	if output == nil {
		return nil, err
	}
	return of(output.Sub(target.Reshape(output.Shape...))).Average(), nil
}

type meanSquaredError struct{ regression }

func (*meanSquaredError) Shorthand() string { return "" }

func (l *meanSquaredError) measure(b *batch) (node, error) { return l.mean(b, node.Square) }

type meanAbsoluteError struct{ regression }

func (*meanAbsoluteError) Shorthand() string { return "" }

func (l *meanAbsoluteError) measure(b *batch) (node, error) {
	return l.mean(b, func(d node) node { return d.Apply(program.Abs) })
}

type huber struct {
	Delta float64 `spec:"delta" default:"1" above:"0" doc:"The error at which the loss turns linear."`
	regression
}

func (l *huber) measure(b *batch) (node, error) {
	return l.mean(b, func(d node) node {
		size := d.Apply(program.Abs)
		return size.Less(d.Const(l.Delta)).Where(d.Square().Times(0.5), size.Plus(-l.Delta/2).Times(l.Delta))
	})
}

type expression struct {
	Value  expr.Expr `spec:"value,required" doc:"Must give one number for the batch."`
	Output string    `spec:"output" doc:"The layer that the expression calls output. Default: the last."`
	Target string    `spec:"target" doc:"The field that the expression calls target."`
	nameOption
	weightOption
}

func (e *expression) measure(b *batch) (node, error) {
	names := slices.Clone(e.Value.Names())
	for _, option := range [][2]string{{"output", e.Output}, {"target", e.Target}} {
		if key, written := option[0], option[1]; written != "" {
			at := slices.Index(e.Value.Names(), key)
			if at < 0 {
				return nil, fmt.Errorf("the expression never reads %s; use that name in it, or remove the option", key)
			}
			names[at] = written
		}
	}
	inputs := make([]node, len(names))
	for i, name := range names {
		inputs[i] = b.net.Find(name, e.At("value"))
	}
	if slices.Contains(inputs, nil) {
		return nil, nil
	}
	value, err := e.Value.Build(b.net.Batch.Graph, inputs)
	if err != nil {
		return nil, err
	}
	if value.Shape.Size() != 1 {
		return nil, fmt.Errorf("the value has shape %v, but must be one number; write mean(%v)", value.Shape, &e.Value)
	}
	return value.Reshape(), nil
}
