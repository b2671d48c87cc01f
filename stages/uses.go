package stages

import (
	"maps"
	"slices"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
)

// opsOf gives a stage's list of ops, or nil if it has none.
func opsOf(s schema.Component[stage]) *Ops {
	switch s := s.Value.(type) {
	case *mapStage:
		return &s.Ops
	case *mapAndBatch:
		return &s.Ops
	}
	return nil
}

// ownOps lists the ops of all the stages, without those of the source's parts.
func (s *Spec) ownOps() (ops Ops) {
	for _, stage := range s.Stages {
		if list := opsOf(stage); list != nil {
			ops = append(ops, *list...)
		}
	}
	return ops
}

// leadingParts gives all the parts of a zip. Those of a concat or a mix have the same fields, so the first stands for all.
func (s *Spec) leadingParts() []*Spec {
	parts := s.Parts()
	if s.Source.Kind != "zip" {
		return parts[:min(len(parts), 1)]
	}
	return parts
}

// sourceFields names the fields of a plain source. If its options do not list them, they follow from the dataset's.
func (s *Spec) sourceFields(final []string) []string {
	if listed, ok := s.Source.At("fields").Value().(map[string]any); ok {
		return slices.Sorted(maps.Keys(listed))
	}
	made := append(op.Made(s.ownOps()), Present)
	return slices.DeleteFunc(slices.Clone(final), func(name string) bool { return slices.Contains(made, name) })
}

// uses lists the ops that make a dataset's samples, from those of its parts on. It reads no data, and so needs the names
// of the dataset's fields.
func (s *Spec) uses(final []string) (uses []op.Use, fields []string) {
	for _, part := range s.leadingParts() {
		own, made := part.uses(s.sourceFields(final))
		uses, fields = append(uses, own...), append(fields, made...)
	}
	if fields == nil {
		fields = s.sourceFields(final)
	}
	own, fields := op.Uses(s.ownOps(), fields)
	return append(uses, own...), fields
}

// Unscaling gives the map that brings one of a dataset's fields, of so many channels, back to the units that it had
// before any rescale or normalize. Without findings, which have what normalize measured, it only checks that there is one.
func (s *Spec) Unscaling(field string, fields []string, channels int, f *Findings) (op.LinearMap, error) {
	uses, _ := s.uses(fields)
	return op.Unscaling(uses, field, channels, func(field string, nth int) (mean, std []float64) {
		if f == nil {
			return []float64{0}, []float64{1}
		}
		own := slices.DeleteFunc(slices.Clone(f.Moments), func(m FieldMoments) bool { return m.Field != field })
		if nth >= len(own) {
			return nil, nil
		}
		return own[nth].Mean, own[nth].Std
	})
}

// Windowed reports whether the dataset's own stages join its samples into windows.
func (s *Spec) Windowed() bool { return hasStage(s.Stages, "window") }
