package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/compare"
	"github.com/pipe/pipe/pipeline/internal/datacheck"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// DataOptions say how much of the data [ValidateData] reads.
type DataOptions struct {
	// Samples is the most that are read of each dataset, evenly spread. Default: all.
	Samples int
	// Progress is called after each sample, by one goroutine at a time.
	Progress func(dataset string, done, total int)
}

// ValidateData is [Validate], and then reads the samples of the spec's datasets. It gives a report on each, and all the
// warnings. If the samples would make a run fail, the error is a [*SpecError], and the reports come with it.
func ValidateData(ctx context.Context, path string, o Options, data DataOptions) ([]DataReport, []schema.Fault, error) {
	if data.Samples < 0 {
		return nil, nil, usage.Errorf("cannot read %d samples of each dataset; give 0 for all", data.Samples)
	}
	p, err := Compile(path, o)
	if err != nil {
		return nil, nil, err
	}
	written, err := compare.CheckVariants(p.plan)
	if err != nil {
		return nil, written, err
	}
	reports, warnings, err := p.plan.InspectData(ctx, datacheck.Options(data))
	if failure, ok := errors.AsType[*SpecError](err); ok {
		failure.Warnings = slices.Concat(written, failure.Warnings)
	}
	return reports, slices.Concat(written, warnings), err
}

// What [ValidateData] finds.
type (
	// DataReport has a dataset's Name, how many Samples it has and how many were Read, the counts of those that are
	// LeftOut, Unreadable and AlsoInTrain, the first Failures, and its Fields.
	DataReport = datacheck.Report
	// FieldReport has a field's Name, DType and Shape, its Min and Max, its NaNs and Infinities, and its Classes.
	FieldReport = datacheck.FieldReport
	// ClassCount is the Count of a Class, with its Name if it has one.
	ClassCount = datacheck.ClassCount
	// SampleFailure is a Sample that could not be read, and its Error.
	SampleFailure = datacheck.Failure
)
