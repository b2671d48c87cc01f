package spec

import (
	"slices"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
	"github.com/pipe/pipe/schema"
)

// checkAllow only warns of a name that it does not know, since a kind that was added from Go may have names of its own.
func (s *Spec) checkAllow(faults *schema.Faults) {
	for i, name := range s.Allow {
		given := slices.ContainsFunc(faults.Warnings(), func(f schema.Fault) bool { return f.Name == name })
		if !given && !slices.Contains(warning.Names(), name) {
			faults.NamedWarnf(warning.UnknownWarning, s.At("allow").Item(i), "no warning is named %q, so this allows nothing%s", name, schema.Suggest(name, warning.Names()))
		}
	}
}

// Sift gives the warnings that the spec does not allow. If there are errors, or under --strict any such warnings, it gives
// a *result.SpecError instead.
func (p *Plan) Sift(faults *schema.Faults) ([]schema.Fault, error) {
	errors := faults.Errors()
	warnings := slices.DeleteFunc(faults.Warnings(), func(f schema.Fault) bool { return slices.Contains(p.Spec.Allow, f.Name) })
	if p.Request.Options.Strict {
		for _, fault := range warnings {
			errors = append(errors, warninglog.Strictly(fault))
		}
		warnings = nil
	}
	if len(errors) > 0 {
		return nil, &result.SpecError{Errors: errors, Warnings: warnings}
	}
	return warnings, nil
}
