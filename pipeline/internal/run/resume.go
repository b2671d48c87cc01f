package run

import (
	"context"
	"slices"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// checkSameSpec refuses a spec that does not describe the run in the folder. It takes over the length of that run's
// learning-rate schedule.
func (r *runner) checkSameSpec(ctx context.Context) (err error) {
	var faults schema.Faults
	path := r.folder.Path(folder.Spec)
	stored, storedDocument := spec.Request{Path: path, Options: r.plan.Request.Options}.Load(&faults)
	if err := result.ErrorOf(&faults); err != nil {
		// Only the text is kept, because a SpecError would be shown as the faults of the user's own spec.
		return usage.Errorf("cannot tell which run %s holds: %s", r.folder, err.Error())
	}
	r.stored = stored
	var measured []schema.Measured
	if r.plan.Spec.Train.Folds == 0 || r.parent != nil { // Each fold measures its own.
		if measured, err = r.plan.Measure(ctx); err != nil {
			return err
		}
	}
	if own, earlier := r.plan.Spec.Optimizer.Value, stored.Optimizer.Value; own != nil && earlier != nil && own.Rule().Open() && !earlier.Rule().Open() {
		r.length.ScheduleSteps = earlier.Rule().Steps()
		measured = append(measured, own.Rule().Spanning(r.length.ScheduleSteps).Measured()...)
	}

	var paths []string
	onlyMeasured := true
	for _, change := range r.plan.Document.With(measured...).Changes(storedDocument) {
		// A kind that was added from Go may change its workers without the tag, which it may be older than.
		if !slices.ContainsFunc(change.Resume, r.allows) && !strings.HasSuffix(change.Path, ".workers") {
			paths = append(paths, change.Path)
			onlyMeasured = onlyMeasured && slices.Contains(change.Resume, spec.ResumeMeasured)
		}
	}
	switch {
	case len(paths) == 0:
		return nil
	case onlyMeasured:
		return usage.Errorf("%s is not what it was in %s, so the training data have changed; put them back, or start a new run", paths[0], path)
	}
	return usage.Errorf("the spec differs from %s in %s; undo that, or start a new run with another --out", path, strings.Join(paths, ", "))
}

// allows reports whether an option with a resume tag may differ from that of the run in the folder.
func (r *runner) allows(tag string) bool {
	switch s := r.plan.Spec; tag {
	case spec.ResumeFree:
		return true
	case spec.ResumeTest:
		return r.options.Only == step.Test
	case spec.ResumeMeasured:
		return r.plan.Recalled()
	case spec.ResumeStep:
		return r.earlier == nil || slices.ContainsFunc(s.Device.Kinds(r.plan.DeviceKind()), func(kind string) bool {
			return s.Train.Accumulate*s.Device.For(kind).Mesh.Replicas == r.earlier.BatchesPerStep
		})
	}
	return false
}
