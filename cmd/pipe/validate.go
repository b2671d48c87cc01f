package main

import (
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
}

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "validate SPEC...",
		Short:             "Find every fault in specs, without running them",
		Args:              specs(math.MaxInt),
		ValidArgsFunction: specFiles,
		RunE:              func(_ *cobra.Command, args []string) error { return a.validate(args) },
	}
}

func (a *app) validate(paths []string) error {
	all := validation{Errors: []schema.Fault{}, Warnings: []schema.Fault{}}
	for _, path := range paths {
		var faults []schema.Fault
		warnings, err := pipeline.Validate(path, a.options)
		if failure, ok := errors.AsType[*pipeline.SpecError](err); ok {
			faults, warnings = failure.Errors, failure.Warnings
		} else if err != nil {
			return err
		}
		all.Errors, all.Warnings = append(all.Errors, faults...), append(all.Warnings, warnings...)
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
