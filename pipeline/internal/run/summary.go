package run

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/schema"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/train"
)

// newSummary describes a run that is about to start.
func newSummary(p *spec.Plan, s *session.Session, dir folder.Folder) *result.Summary {
	plan, programs := s.Describe(), s.Trainer.Programs
	summary := &result.Summary{
		FormatVersion: result.FolderVersion, Status: result.Running, Name: p.Spec.Name, Dir: string(dir), Device: plan.Device,
		Parameters: plan.Parameters, BatchesPerStep: programs.Job.Settings.BatchesPerStep(), PlannedDeviceBytes: plan.DeviceBytes,
		Model: infer.SignatureOf(p), Warnings: joinWarnings(p.Warnings),
	}
	if p.Spec.Train.Folds > 0 {
		summary.Fold = new(p.Request.Fold)
	}
	for _, phase := range programs.Phases {
		summary.Decoder = cmp.Or(summary.Decoder, p.Data[phase.Name].Decoder())
	}
	return summary
}

// joinWarnings gives each warning once. The result is never nil, so that it is a list in JSON.
func joinWarnings(lists ...[]schema.Fault) []schema.Fault {
	joined := []schema.Fault{}
	for _, fault := range slices.Concat(lists...) {
		if !slices.ContainsFunc(joined, func(other schema.Fault) bool { return other.Error() == fault.Error() }) {
			joined = append(joined, fault)
		}
	}
	return joined
}

// noteTraining adds what a trainer has done to a summary.
func noteTraining(s *result.Summary, trainer *train.Run) {
	p, t := trainer.Progress, trainer.Timing
	s.Epochs, s.Steps, s.StoppedEarly = len(p.History), p.Steps, p.Stopped
	s.Metrics.Merge(record.Last(p.History))
	if t.Samples == 0 {
		return
	}
	s.SamplesPerSecond, s.InputWaitShare = t.Rate(), t.WaitShare()
	s.Bottleneck, s.Suggestion = trainer.Bottleneck(t)
	s.Input = &result.Tuning{Buffer: t.Input.Buffer, SkippedSamples: t.Input.Skipped}
	for _, stage := range t.Input.Stages {
		s.Input.Stages = append(s.Input.Stages, result.StageTuning{
			Name: stage.Name, Workers: stage.Workers,
			BusySeconds: stage.Busy.Seconds(), StarvedSeconds: stage.Starved.Seconds(), BlockedSeconds: stage.Blocked.Seconds(),
		})
	}
}
