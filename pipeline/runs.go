package pipeline

import (
	"github.com/pipe/pipe/pipeline/internal/compare"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
)

// ListOptions say how a list of runs is ordered.
type ListOptions struct {
	// Sort is a metric, whose best values come first. Default: the order of the folders' names. Mode is min or max, and is
	// needed only if the metric does not say which values are better.
	Sort, Mode string
}

// ListRuns describes the runs at and under a folder, which by default is that of the options.
func ListRuns(dir string, o Options, list ListOptions) ([]ListedRun, error) {
	return compare.ListRuns(dir, spec.Options(o), compare.ListOptions(list))
}

// ListedRun has a run's Dir, Name and Status, the Metrics of its chosen weights, and the Settings in which the listed
// runs differ.
type ListedRun = result.Run
