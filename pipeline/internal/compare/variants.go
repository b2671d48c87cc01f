package compare

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// variant is one side of a comparison.
type variant struct {
	name     string
	plan     *spec.Plan
	settings []result.Setting // those that a search gave it
}

// draft is a variant that has not been compiled.
type draft struct {
	name      string
	overrides []schema.Override
	settings  []result.Setting
}

// CheckVariants compiles each of the variants in a plan's compare section. It gives the plan's warnings with those that
// the variants add, and as its error the faults of them all.
func CheckVariants(p *spec.Plan) ([]schema.Fault, error) {
	variants, err := writtenVariants(p)
	for _, v := range variants {
		v.plan.Warnings = slices.DeleteFunc(v.plan.Warnings, func(fault schema.Fault) bool { return hasWarning(p, fault) })
	}
	return slices.Concat(p.Warnings, warningsOf(variants)), err
}

func hasWarning(p *spec.Plan, fault schema.Fault) bool {
	return slices.ContainsFunc(p.Warnings, func(own schema.Fault) bool { return own.Error() == fault.Error() })
}

// warningsOf gives the warnings about the variants' specs. One that only some of them have names those.
func warningsOf(variants []variant) (warnings []schema.Fault) {
	for _, v := range variants {
		warnings = warninglog.Join(warnings, v.plan.Warnings)
	}
	for i, fault := range warnings {
		var names []string
		for _, v := range variants {
			if hasWarning(v.plan, fault) {
				names = append(names, v.name)
			}
		}
		if len(names) < len(variants) {
			warnings[i].Message = "in variant " + strings.Join(names, ", ") + ": " + fault.Message
		}
	}
	return warnings
}

// variantsOf compiles all that a comparison is between.
func variantsOf(paths []string, o spec.Options, prefetch []string) (variants []variant, err error) {
	for _, path := range paths {
		p, err := spec.Compile(path, o)
		if err != nil {
			return nil, err
		}
		variants = append(variants, variant{name: p.Spec.Name, plan: p})
	}
	switch first := variants[0].plan; {
	case len(paths) > 1 && len(prefetch) > 0:
		return nil, usage.Errorf("give either two specs or --prefetch, not both")
	case len(paths) > 1:
		for i := range variants {
			if name := variants[i].name; !spec.VariantName.MatchString(name) || slices.ContainsFunc(variants[:i], func(v variant) bool { return v.name == name }) {
				variants[i].name = strconv.Itoa(i+1) + "-" + strings.TrimSuffix(filepath.Base(paths[i]), filepath.Ext(paths[i]))
			}
		}
	case len(prefetch) > 0:
		variants, err = prefetchVariants(first, prefetch)
	case len(first.Spec.Compare.Variants) > 0 || len(first.Spec.Compare.Search) > 0:
		variants, err = writtenVariants(first)
	case first.Spec.Compare.Seeds > 1:
		variants[0].name = "baseline"
	case first.Spec.Compare.Monitor != "":
		return nil, usage.Errorf("compare.monitor compares a metric between variants, but there are none; add compare.variants or compare.search")
	default:
		variants, err = prefetchVariants(first, []string{"none", "device"})
	}
	for _, v := range variants {
		if v.plan.Data[step.Train] == nil {
			return nil, usage.Errorf("%s has no data.train, so there is nothing to compare", v.name)
		}
	}
	return variants, err
}

// writtenVariants compiles those that a plan's compare section lists or searches for.
func writtenVariants(p *spec.Plan) (variants []variant, err error) {
	var faults schema.Faults
	var drafts []draft
	if len(p.Spec.Compare.Search) > 0 {
		drafts = search(p, &faults)
	}
	all := result.SpecError{Errors: faults.Errors()}
	for _, written := range p.Spec.Compare.Variants {
		var faults schema.Faults
		d := draft{name: written.Name, overrides: written.Value.Overrides(&faults)}
		if all.Errors = append(all.Errors, d.blame(faults.Errors())...); len(faults.Errors()) == 0 {
			drafts = append(drafts, d)
		}
	}
	reported := map[string]bool{} // A search gives the same wrong value to many variants.
	for _, d := range drafts {
		r := p.Request
		r.Overrides = slices.Concat(r.Overrides, d.overrides)
		compiled, err := r.Compile()
		failure, wrongSpec := errors.AsType[*result.SpecError](err)
		switch {
		case err == nil:
			variants = append(variants, variant{d.name, compiled, d.settings})
		case !wrongSpec:
			return nil, err
		case !reported[failure.Error()] || d.settings == nil:
			reported[failure.Error()] = true
			all.Errors = append(all.Errors, d.blame(failure.Errors)...)
		}
	}
	if all.Errors != nil {
		all.Warnings = p.Warnings
		return nil, &all
	}
	return variants, nil
}

// blame names the variant in its faults.
func (d draft) blame(faults []schema.Fault) []schema.Fault {
	name := "variant " + d.name
	if d.settings != nil {
		name = "the variant with " + result.Settings(d.settings).String()
	}
	for i := range faults {
		faults[i].Message = "in " + name + ": " + faults[i].Message
	}
	return faults
}

func prefetchVariants(p *spec.Plan, strategies []string) (variants []variant, err error) {
	if len(strategies) < 2 {
		return nil, usage.Errorf("--prefetch needs two or more strategies, such as none,device:4")
	}
	for i, strategy := range strategies {
		r := p.Request
		if r.Prefetch, err = parseStrategy(strategy); err != nil {
			return nil, err
		}
		compiled, err := r.Compile()
		if err != nil {
			return nil, err
		}
		if slices.Contains(strategies[:i], strategy) {
			strategy += "-" + strconv.Itoa(i+1)
		}
		variants = append(variants, variant{name: strategy, plan: compiled})
	}
	return variants, nil
}

const maxBuffer = 1024

func parseStrategy(text string) (*stages.Prefetch, error) {
	name, buffer, sized := strings.Cut(text, ":")
	target, known := map[string]stages.Target{"none": stages.Nowhere, "host": stages.Host, "device": stages.Device}[name]
	count, err := strconv.Atoi(buffer)
	if !known || sized && (err != nil || count < 1 || count > maxBuffer || target == stages.Nowhere) {
		return nil, usage.Errorf("%q is not a prefetch strategy; use none, host, host:N, device or device:N, with N from 1 to %d", text, maxBuffer)
	}
	return &stages.Prefetch{To: target, Buffer: count, Pinned: target == stages.Device}, nil
}

// withSession gives f a session of its own for training, so that nothing that one trial tuned helps another. It adds the
// warnings to the variant's row. Under --strict, the first of them ends f's context and is the error.
func (v variant) withSession(ctx context.Context, row *result.VariantResult, f func(context.Context, *session.Session) error) error {
	log := v.plan.Log()
	ctx, stop := log.Watch(ctx)
	defer stop()
	log.Recall(row.Warnings)
	s, err := session.Open(v.plan, session.Config{Datasets: []string{step.Train}})
	if err == nil {
		if err = s.Trainer.LoadInitialWeights(ctx); err == nil {
			err = f(ctx, s)
		}
		err = errors.Join(err, s.Close())
	}
	row.Warnings = warninglog.Join(log.Warnings())
	if err = log.Outcome(err); err != nil {
		return fmt.Errorf("%s: %w", v.name, err)
	}
	return nil
}

// folder is where the variant's files go, inside the comparison's folder.
func (v variant) folder(dir string) string {
	return filepath.Join(dir, strings.ReplaceAll(v.name, ":", "-"))
}

// profile gives the variant's profile callback, or nil.
func (v variant) profile() *schema.Component[train.Callback] {
	for _, c := range v.plan.Spec.Callbacks {
		if _, ok := c.Value.(*callback.Profile); ok {
			return &c
		}
	}
	return nil
}
