package objective

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// targetOptions holds the options of what compares an output with a target.
type targetOptions struct {
	Output string `spec:"output" doc:"The layer to read. Default: the last."`
	Target string `spec:"target" doc:"The field to compare it with. Default: whichever of label, mask and y has a matching shape."`
	nameOption
}

func (c *targetOptions) targets() []string {
	if c.Target == "" {
		return []string{"label", "mask", "y"}
	}
	return []string{c.Target}
}

// fit says which targets suit an output.
type fit struct {
	shapes func(output tensor.Shape) []tensor.Shape
	advice string
}

// alike allows the output's shape, with or without a last axis of 1.
var alike = fit{advice: "change the last layer, or reshape the field", shapes: func(output tensor.Shape) []tensor.Shape {
	if len(output) > 1 && output.Last() == 1 {
		return []tensor.Shape{output, output[:len(output)-1]}
	}
	return []tensor.Shape{output, slices.Concat(output, tensor.Shape{1})}
}}

// classes also allows class numbers.
var classes = fit{advice: "change the model, or crop or reshape the field", shapes: func(output tensor.Shape) []tensor.Shape {
	if len(output) == 1 || output.Last() == 1 {
		return alike.shapes(output)
	}
	return []tensor.Shape{output[:len(output)-1], output.With(-1, 1), output}
}}

// pair finds the output and the target. Both are nil if either has a fault that was reported before.
func (c *targetOptions) pair(b *batch, f fit) (output, target node, err error) {
	if output = b.net.Find(cmp.Or(c.Output, "output"), c.At("output")); output == nil || b.net.Batch.Fields == nil {
		return nil, nil, nil
	}
	if len(output.Shape) == 0 {
		return nil, nil, errors.New("the output is a scalar, with no batch axis; use expr: output as the loss")
	}
	wanted := f.shapes(output.Shape)
	candidates := slices.DeleteFunc(c.targets(), func(name string) bool { return c.Target == "" && b.net.Batch.Fields[name] == nil })

	var fitting, others []string
	for _, name := range candidates {
		candidate := b.net.Find(name, c.At("target"))
		if candidate == nil {
			return nil, nil, nil
		}
		if slices.ContainsFunc(wanted, candidate.Shape.Equal) {
			fitting, target = append(fitting, name), candidate
		} else {
			others = append(others, fmt.Sprintf("%s is %v", name, ofSample(candidate.Shape)))
		}
	}
	switch {
	case len(fitting) == 1:
		return output, target, nil
	case len(fitting) > 1:
		return nil, nil, fmt.Errorf("%s all fit the output; choose one with target", strings.Join(fitting, " and "))
	case len(others) == 0:
		return nil, nil, fmt.Errorf("there is no field label, mask or y; set target to one of %v", b.net.Batch.FieldNames())
	}
	shapes := make([]string, len(wanted))
	for i, shape := range wanted {
		shapes[i] = ofSample(shape).String()
	}
	return nil, nil, fmt.Errorf("an output of %v needs a target of %s, but %s; %s",
		ofSample(output.Shape), strings.Join(shapes, " or "), strings.Join(others, " and "), f.advice)
}

func ofSample(batch tensor.Shape) tensor.Shape { return batch[min(1, len(batch)):] }
