package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
)

// errInvalid ends a command whose result, already printed, is that a spec has faults.
var errInvalid = errors.New("invalid spec")

type validation struct {
	Valid    bool           `json:"valid"`
	Errors   []schema.Fault `json:"errors"`
	Warnings []schema.Fault `json:"warnings"`
	Data     []specData     `json:"data,omitempty"`
}

// specData is a report on a dataset, with the spec that it belongs to.
type specData struct {
	Spec string `json:"spec"`
	pipeline.DataReport
}

func (a *app) validateCommand() *cobra.Command {
	var data sampleCount
	c := &cobra.Command{
		Use:               "validate SPEC...",
		Short:             "Find every fault in specs, without running them",
		Args:              specs(math.MaxInt),
		ValidArgsFunction: specFiles,
		RunE:              func(c *cobra.Command, args []string) error { return a.validate(c.Context(), args, data) },
	}
	c.Flags().Var(&data, "data", "also read the samples: all, or with --data=N that many of each dataset")
	c.Flags().Lookup("data").NoOptDefVal = "all"
	_ = c.RegisterFlagCompletionFunc("data", cobra.NoFileCompletions) // The flag has just been declared.
	return c
}

func (a *app) validate(ctx context.Context, paths []string, data sampleCount) error {
	all := validation{Errors: []schema.Fault{}, Warnings: []schema.Fault{}}
	for _, path := range paths {
		var faults []schema.Fault
		reports, warnings, err := a.validateOne(ctx, path, data)
		if failure, ok := errors.AsType[*pipeline.SpecError](err); ok {
			faults, warnings = failure.Errors, failure.Warnings
		} else if err != nil {
			return err
		}
		all.Errors, all.Warnings = append(all.Errors, faults...), append(all.Warnings, warnings...)
		for _, report := range reports {
			if all.Data = append(all.Data, specData{path, report}); !a.json {
				printDataReport(a.out, report)
			}
		}
		if !a.json {
			printFaults(a.out, faults, warnings)
			fmt.Fprintf(a.out, "%s: %s\n", path, verdict(len(faults), len(warnings)))
		}
	}
	if all.Valid = len(all.Errors) == 0; a.json {
		if err := a.printJSON(all); err != nil {
			return err
		}
	}
	if !all.Valid {
		return errInvalid
	}
	return nil
}

func (a *app) validateOne(ctx context.Context, path string, data sampleCount) ([]pipeline.DataReport, []schema.Fault, error) {
	if !data.given {
		warnings, err := pipeline.Validate(path, a.options)
		return nil, warnings, err
	}
	defer a.progress.clear()
	return pipeline.ValidateData(ctx, path, a.options, pipeline.DataOptions{Samples: data.most, Progress: a.showReading})
}

func verdict(errors, warnings int) string {
	text := "valid"
	if errors > 0 {
		text = count(errors, "error")
	}
	if warnings > 0 {
		text += ", " + count(warnings, "warning")
	}
	return text
}
