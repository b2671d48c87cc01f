package compare

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// stored is a run as its folder has it.
type stored struct {
	summary  *result.Summary
	spec     *spec.Spec
	document *schema.Document
}

// readRun reads no data and no weights. The summary of a run that has not ended gets the metrics of its last epoch.
func readRun(dir folder.Folder, o spec.Options) (s stored, err error) {
	if s.summary, err = result.ReadSummary(dir); err != nil {
		return s, err
	}
	var faults schema.Faults
	s.spec, s.document = spec.Request{Path: dir.Path(folder.Spec), Options: o}.Load(&faults)
	if err := result.ErrorOf(&faults); err != nil {
		// Only the text is kept, because a SpecError would be shown as the faults of the user's own spec.
		return s, usage.Errorf("cannot read the spec of the run in %s: %s", dir, err.Error())
	}
	if s.summary == nil {
		s.summary = &result.Summary{Name: s.spec.Name, Dir: string(dir), Status: result.Running}
	}
	if s.summary.Status == result.Running {
		if history := train.ReadHistory(dir); history != nil {
			s.summary.Epochs, s.summary.Metrics = len(history), record.Last(history)
		}
		if !dir.Busy() {
			s.summary.Status = result.Killed
		}
	}
	return s, nil
}

// goalOf says which values of a metric are better, by the first of the runs that reports it. Flag is what named the metric.
func goalOf(runs []stored, metric, mode, flag string) (objective.Goal, error) {
	var all result.Metrics
	for _, s := range runs {
		all.Merge(s.summary.Chosen())
	}
	at := slices.IndexFunc(runs, func(s stored) bool {
		_, ok := s.summary.Chosen().Get(metric)
		return ok
	})
	switch {
	case !slices.Contains([]string{"", "min", "max"}, mode):
		return 0, usage.Errorf("--mode is %q; use min or max", mode)
	case at < 0:
		return 0, usage.Errorf("%s names %q, which none of these runs reports%s", flag, metric, schema.Suggest(metric, all.Names()))
	}
	s := runs[at].spec
	if mode == "" && s.Compare.Monitor == metric {
		mode = s.Compare.Mode
	}
	goal := map[string]objective.Goal{"min": objective.Lower, "max": objective.Higher}[mode]
	name, longest := strings.TrimPrefix(strings.TrimPrefix(metric, "val_"), "test_")+"_", 0
	for _, m := range objective.New(s.Loss, s.Metrics, new(schema.Faults)).Measures { // A class's score has the class after the name.
		if mode != "min" && mode != "max" && strings.HasPrefix(name, m.Name+"_") && len(m.Name) > longest {
			goal, longest = m.Goal, len(m.Name)
		}
	}
	if goal == objective.Unknown {
		return 0, usage.Errorf("cannot tell which values of %s are better; add --mode min or --mode max", metric)
	}
	return goal, nil
}

// differences gives each document's values at the paths where any differs from the first. What a run measured on its data
// is no setting, and nor is its name or its compare section.
func differences(documents []*schema.Document) []result.Settings {
	var paths []string
	for _, other := range documents {
		for _, change := range documents[0].Changes(other) {
			section, _, _ := strings.Cut(change.Path, ".")
			if section != "name" && section != "compare" && !slices.Contains(change.Resume, spec.ResumeMeasured) && !slices.Contains(paths, change.Path) {
				paths = append(paths, change.Path)
			}
		}
	}
	settings := make([]result.Settings, len(documents))
	for _, path := range paths {
		if slices.ContainsFunc(paths, func(outer string) bool { return strings.HasPrefix(path, outer+".") }) {
			continue
		}
		for i, document := range documents {
			settings[i] = append(settings[i], result.Setting{Path: path, Value: document.Text(path)})
		}
	}
	return settings
}

// compareRuns compares finished runs as a sweep does its variants.
func compareRuns(dirs []string, o spec.Options, c Options) (*result.Comparison, error) {
	switch {
	case len(dirs) < 2:
		return nil, usage.Errorf("%s is a run's folder; name another to compare it with, or name a spec", dirs[0])
	case len(o.Set) > 0 || len(c.Prefetch) > 0 || c.Trials > 0 || c.TrialTime > 0 || c.Resume:
		return nil, usage.Errorf("finished runs are only read, so --set, --prefetch, --trials, --trial-time and --resume do not apply")
	}
	runs, documents := make([]stored, len(dirs)), make([]*schema.Document, len(dirs))
	monitor := "val_loss"
	for i, dir := range dirs {
		var err error
		if runs[i], err = readFinished(folder.Folder(dir), o); err != nil {
			return nil, err
		}
		documents[i] = runs[i].document
		if _, ok := runs[i].summary.Chosen().Get(monitor); !ok && runs[i].summary.Status == result.Completed {
			monitor = "loss"
		}
	}
	r := &result.Comparison{Monitor: cmp.Or(c.Monitor, runs[0].spec.Compare.Monitor, monitor), Dir: cmp.Or(c.Out, folder.New(o.Runs, "comparison"))}
	goal, err := goalOf(runs, r.Monitor, c.Mode, "--monitor")
	if err != nil {
		return nil, err
	}
	if err := checkFolder(folder.Folder(r.Dir), nil, false); err != nil {
		return nil, err
	}
	names := shortNames(dirs)
	for i, settings := range differences(documents) {
		s := runs[i].summary
		r.Variants = append(r.Variants, result.VariantResult{Name: names[i], Settings: settings, Error: s.Error, Warnings: append([]schema.Fault{}, s.Warnings...)})
		summarize(r, i, []*result.Summary{s})
	}
	return r, rank(r, goal)
}

func readFinished(dir folder.Folder, o spec.Options) (stored, error) {
	if !dir.IsRun() {
		return stored{}, usage.Errorf("%s holds no run; compare either specs, or folders that pipe run wrote, which pipe runs lists", dir)
	}
	s, err := readRun(dir, o)
	if err == nil && s.summary.Status != result.Completed && s.summary.Status != result.Failed {
		err = usage.Errorf("the run in %s has not finished, and its status is %s; wait for it, or carry it on with pipe run --resume", dir, s.summary.Status)
	}
	return s, err
}

// shortNames gives the folders' own names, if those differ, and else the paths, numbered where one is repeated.
func shortNames(dirs []string) (names []string) {
	for _, dir := range dirs {
		names = append(names, filepath.Base(dir))
	}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names) {
		return names
	}
	for i, dir := range dirs {
		if names[i] = filepath.Clean(dir); slices.Contains(names[:i], names[i]) {
			names[i] += fmt.Sprint("-", i+1)
		}
	}
	return names
}
