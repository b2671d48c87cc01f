package objective

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/schema"
)

// Goal says which values of a measure are better.
type Goal int

// The goals. That of an expression is Unknown.
const (
	Lower Goal = iota - 1
	Unknown
	Higher
)

// Measure is one value that a run reports for each epoch.
type Measure struct {
	Name string
	Goal Goal
	// PerClass names the value of each class, if the measure reports those too. NameClasses sets it.
	PerClass []string
	// MayBeRenamed says that PerClass has numbers for classes that may yet turn out to have names.
	MayBeRenamed bool

	classes  int // that have a value of their own
	ofLabel  bool
	parts    []Metric // summed
	weighted bool     // whether losses among them have their weights
}

// Set is all that a spec measures.
type Set struct {
	// Measures starts with the loss, where the spec has one.
	Measures []Measure
	kinds    map[Metric]string
}

// New gathers the losses and metrics of a spec. Where the loss has several parts, or a name, each part that its
// name tells apart is reported too, without its weight.
func New(losses []schema.Component[Loss], metrics []schema.Component[Metric], faults *schema.Faults) *Set {
	s := &Set{kinds: map[Metric]string{}}
	total := Measure{Name: "loss", Goal: Lower, weighted: true}
	var parts []Measure
	for _, c := range losses {
		if c.Value != nil && !c.Broken() {
			s.kinds[c.Value] = c.Kind
			total.parts = append(total.parts, c.Value)
			parts = append(parts, Measure{Name: cmp.Or(c.Value.common().Name, c.Kind), Goal: Lower, parts: []Metric{c.Value}})
		}
	}
	if len(parts) > 0 {
		s.Measures = append(s.Measures, total)
	}
	for _, c := range metrics {
		if c.Value != nil && !c.Broken() {
			s.kinds[c.Value] = c.Kind
			s.add(Measure{Name: cmp.Or(c.Value.common().Name, c.Kind), Goal: goalOf(c.Value), parts: []Metric{c.Value}, weighted: true}, faults)
		}
	}
	for i, part := range parts {
		alike := slices.ContainsFunc(slices.Concat(parts[:i], parts[i+1:]), func(other Measure) bool { return other.Name == part.Name })
		if named := part.parts[0].common().Name != ""; named && part.Name != "loss" || len(losses) > 1 && !alike && !s.has(part.Name) {
			s.add(part, faults)
		}
	}
	return s
}

// NameClasses names each class's values, once the set has been built. The names of the classes in the field label may
// be known only when the data has been measured.
func (s *Set) NameClasses(names []string, measured bool, faults *schema.Faults) {
	for i := range s.Measures {
		m := &s.Measures[i]
		m.PerClass, m.MayBeRenamed = nil, m.classes > 0 && m.ofLabel && names == nil && !measured
		for class := range m.classes {
			name := fmt.Sprint(m.Name, "_", class)
			if m.ofLabel && class < len(names) {
				name = m.Name + "_" + names[class]
			}
			if s.has(name) || slices.Contains(m.PerClass, name) {
				faults.Errorf(m.parts[0].common().At("per_class"), "per_class would report a second %q; give the metric another name", name)
			}
			m.PerClass = append(m.PerClass, name)
		}
	}
}

func goalOf(m Metric) Goal {
	switch m.(type) {
	case *expression:
		return Unknown
	case Loss, *rootMeanSquaredError, *perplexity:
		return Lower
	}
	return Higher
}

func (s *Set) has(name string) bool {
	return slices.ContainsFunc(s.Measures, func(m Measure) bool { return m.Name == name })
}

func (s *Set) add(m Measure, faults *schema.Faults) {
	switch at := m.parts[0].common().At("name"); {
	case slices.Contains([]string{"epoch", "step", "learning_rate", "loss"}, m.Name),
		strings.HasPrefix(m.Name, "val_"), strings.HasPrefix(m.Name, "test_"):
		faults.Errorf(at, "a run reports %q by itself; choose another name", m.Name)
	case !expr.IsName(strings.ReplaceAll(m.Name, "-", "_")):
		faults.Errorf(at, "%q cannot name a metric; use letters, digits and _, and start with a letter", m.Name)
	case s.has(m.Name):
		faults.Errorf(at, "two metrics are named %q; give this one another name", m.Name)
	default:
		s.Measures = append(s.Measures, m)
	}
}
