package train

import (
	"strings"

	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/schema"
)

// MetricSet lists the metrics that a run will report, so that whatever monitors one can be checked before the run.
type MetricSet struct {
	Names   []string // of the metrics of a validated epoch
	Goals   map[string]objective.Goal
	unnamed []string // the metrics whose classes may yet get names
	Model   bool     // whether there is one; without, there are no metrics
}

// NewMetricSet lists the losses and metrics of training, and of validation if there is any. The set is nil without a model.
func NewMetricSet(set *objective.Set, validates bool) MetricSet {
	s := MetricSet{Goals: map[string]objective.Goal{}, Model: set != nil}
	s.Add("", set)
	if validates {
		s.Add("val_", set)
	}
	return s
}

// Add lists a set's measures under a prefix.
func (s *MetricSet) Add(prefix string, set *objective.Set) {
	if set == nil {
		return
	}
	for _, m := range set.Measures {
		if m.MayBeRenamed {
			s.unnamed = append(s.unnamed, prefix+m.Name)
		}
		for _, name := range append([]string{m.Name}, m.PerClass...) {
			s.Names, s.Goals[prefix+name] = append(s.Names, prefix+name), m.Goal
		}
	}
}

// Goal checks that the run reports a metric which something monitors, and says which of its values are better.
// The mode is auto, min or max, and at is the monitoring options.
func (s MetricSet) Goal(who, metric, mode string, at schema.Place, faults *schema.Faults) objective.Goal {
	goal, reported := s.Goals[metric]
	for _, name := range s.unnamed { // It is checked again once the data has been measured.
		if !reported && strings.HasPrefix(metric, name+"_") {
			goal, reported = s.Goals[name], true
		}
	}
	_, unvalidated := s.Goals[strings.TrimPrefix(metric, "val_")]
	switch {
	case !s.Model:
		faults.Errorf(at, "%s monitors a metric, but with no model there is none; remove it", who)
	case !reported && unvalidated:
		faults.Errorf(at.At("monitor"), "%s monitors %q, but nothing is validated; add data.validation, or monitor one of %s",
			who, metric, strings.Join(s.Names, ", "))
	case !reported:
		names, advice := strings.Join(s.Names, ", "), schema.Suggest(metric, s.Names)
		if !strings.Contains(advice, names) {
			advice = " (it has " + names + ")" + advice
		}
		faults.Errorf(at.At("monitor"), "%s monitors %q, which this run never reports%s", who, metric, advice)
	case mode == "min":
		return objective.Lower
	case mode == "max":
		return objective.Higher
	case goal == objective.Unknown:
		faults.Errorf(at.At("monitor"), "%s cannot tell which values of the expression %q are better; add mode: min or mode: max", who, metric)
	}
	return goal
}
