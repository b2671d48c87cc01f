package run

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
)

// newSummary describes a run that is about to start.
func newSummary(p *spec.Plan, s *session.Session, dir folder.Folder) *result.Summary {
	plan, programs := s.Describe(), s.Trainer.Programs
	summary := &result.Summary{
		FormatVersion: result.FolderVersion, Status: result.Running, Name: p.Spec.Name, Dir: string(dir), Device: plan.Device,
		Parameters: plan.Parameters, BatchesPerStep: programs.Job.Settings.BatchesPerStep(), PlannedDeviceBytes: plan.DeviceBytes,
		Model: infer.SignatureOf(p), Warnings: warninglog.Join(p.Warnings),
	}
	if p.Spec.Train.Folds > 0 {
		summary.Fold = new(p.Request.Fold)
	}
	for _, phase := range programs.Phases {
		summary.Decoder = cmp.Or(summary.Decoder, p.Data[phase.Name].Decoder())
	}
	return summary
}

// noteTraining adds what a trainer has done to a summary.
func noteTraining(s *result.Summary, trainer *train.Run) {
	p, t := trainer.Progress, trainer.Timing
	s.Epochs, s.Steps, s.StoppedEarly = len(p.History), p.Steps, p.Stopped
	s.Metrics.Merge(record.Last(p.History))
	if t.Samples == 0 {
		return
	}
	s.TrainingSeconds, s.SamplesPerSecond, s.InputWaitShare = t.Elapsed.Seconds(), t.Rate(), t.WaitShare()
	s.Bottleneck, s.Suggestion = trainer.Bottleneck(t)
	s.Input = &result.Tuning{Buffer: t.Input.Buffer, SkippedSamples: t.Input.Skipped}
	for _, stage := range t.Input.Stages {
		s.Input.Stages = append(s.Input.Stages, result.StageTuning{
			Name: stage.Name, Workers: stage.Workers,
			BusySeconds: stage.Busy.Seconds(), StarvedSeconds: stage.Starved.Seconds(), BlockedSeconds: stage.Blocked.Seconds(),
		})
	}
}

// noteChoice names the chosen weights in a summary, with the metrics of their epoch.
func noteChoice(s *result.Summary, choice train.Choice, history []record.Epoch) {
	s.ChosenWeights, s.BestEpoch = choice.Weights, choice.Epoch
	if at := slices.IndexFunc(history, func(e record.Epoch) bool { return e.Epoch == choice.Epoch }); at >= 0 {
		s.ChosenMetrics = slices.Clone(history[at].Metrics)
	}
}
