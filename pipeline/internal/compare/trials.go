package compare

import (
	"cmp"
	"context"
	"time"

	"github.com/pipe/pipe/pipeline/internal/callback"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// timeVariants benchmarks the variants in rounds, and names the fastest if the trials can tell.
func timeVariants(ctx context.Context, r *result.Comparison, variants []variant, c Options) error {
	rounds, length := cmp.Or(c.Trials, 10), cmp.Or(c.TrialTime, 1600*time.Millisecond/time.Duration(len(variants)))
	done, totals := 0, make([]train.Timing, len(variants))
	rates, err := RunTrials(ctx, len(variants), rounds, func(ctx context.Context, i int) (rate float64, err error) {
		err = variants[i].withSession(ctx, &r.Variants[i], func(ctx context.Context, s *session.Session) error {
			timing, err := s.Trainer.Trial(ctx, train.Length{Time: length / 3, Steps: 2}, train.Length{Time: length, Steps: 2})
			if err == nil {
				rate, totals[i] = timing.Rate(), totals[i].Plus(timing)
				row := &r.Variants[i]
				row.InputWaitShare = totals[i].WaitShare()
				row.Bottleneck, row.Suggestion = s.Trainer.Bottleneck(totals[i])
			}
			return err
		})
		if done++; c.Progress != nil && err == nil {
			c.Progress(done, rounds*len(variants))
		}
		return rate, err
	})
	if err != nil {
		return err
	}

	names, waits := make([]string, len(variants)), make([]float64, len(variants))
	for i, v := range variants {
		row, speedUp := &r.Variants[i], rates.SpeedUp(i, 0)
		names[i], waits[i] = v.name, row.InputWaitShare
		row.Trials, row.SamplesPerSecond = rates[i], rates.Rate(i)
		row.SpeedUp, row.SpeedUpLow, row.SpeedUpHigh = speedUp.Estimate, &speedUp.Low, &speedUp.High
		if err := trace(ctx, r, v, row); err != nil {
			return err
		}
	}
	if winner, ok := rates.Winner(); ok {
		r.Winner = &names[winner]
	}
	r.Verdict = rates.Verdict(names, waits)
	return nil
}

// trace runs one more trial, untimed, for a variant that has a profile callback.
func trace(ctx context.Context, r *result.Comparison, v variant, row *result.VariantResult) error {
	profile := v.profile()
	if profile == nil {
		return nil
	}
	return v.withSession(ctx, row, func(ctx context.Context, s *session.Session) error {
		s.Trainer.Folder, s.Trainer.Callbacks = folder.Folder(v.folder(r.Dir)), []schema.Component[train.Callback]{*profile}
		row.Trace = s.Trainer.Folder.Path(callback.TraceFile)
		_, err := s.Trainer.Trial(ctx, train.Length{Steps: profile.Value.(*callback.Profile).Steps})
		return err
	})
}
