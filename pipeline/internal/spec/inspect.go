package spec

import (
	"context"
	"errors"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/datacheck"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
)

// compareData holds each dataset against the training set. compiled is nil if there is no model, or if it has faults.
func (p *Plan) compareData(compiled *step.Compiled, faults *schema.Faults) {
	if len(faults.Errors()) > 0 {
		return
	}
	for _, name := range Datasets {
		if data := p.Data[name]; data != nil {
			d := datacheck.Dataset{Name: name, Place: p.Spec.Data.Named(name).Place, Data: data}
			d.InFolds = name == step.Validation && p.Spec.Train.Folds > 0
			if compiled != nil {
				d.Phase = compiled.Phase(name)
			}
			p.Checked = append(p.Checked, d)
		}
	}
	datacheck.CompareSpecs(p.Checked, faults)
	datacheck.CheckTokens(p.Checked, faults)
}

// InspectData reads the samples of the plan's datasets. It gives the warnings that the plan does not have already.
// With a *result.SpecError it still gives the reports.
func (p *Plan) InspectData(ctx context.Context, o datacheck.Options) ([]datacheck.Report, []schema.Fault, error) {
	var faults schema.Faults
	reports, err := datacheck.Inspect(ctx, p.Checked, o, &faults)
	if err == nil && p.Spec.Train.Folds > 0 && len(faults.Errors()) == 0 {
		err = p.inspectFolds(ctx, o, &faults)
	}
	if err != nil {
		return nil, nil, err
	}
	known := func(f schema.Fault) bool { return slices.Contains(p.Warnings, f) }
	warnings, err := p.Sift(&faults)
	if failure, ok := errors.AsType[*result.SpecError](err); ok {
		failure.Warnings = slices.DeleteFunc(failure.Warnings, known)
	}
	return reports, slices.DeleteFunc(warnings, known), err
}

// inspectFolds looks for duplicates across all folds. The reports describe only the plan's own.
func (p *Plan) inspectFolds(ctx context.Context, o datacheck.Options, faults *schema.Faults) error {
	heldOut := func(fold int) (datacheck.Dataset, error) {
		request := p.Request
		request.Fold = fold
		plan, err := request.Compile()
		if err != nil {
			return datacheck.Dataset{}, err
		}
		return plan.Checked[slices.Index(Datasets, step.Validation)], nil
	}
	if err := datacheck.InspectFolds(ctx, p.Spec.Train.Folds, heldOut, o, faults); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		faults.Errorf(p.Spec.Train.At("folds"), "%v", err)
	}
	return nil
}
