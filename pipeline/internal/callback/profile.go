package callback

import (
	"github.com/pipe/pipe/internal/timeline"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// TraceFile is what Profile writes.
const TraceFile = "trace.json"

// Profile traces the first steps.
type Profile struct {
	schema.Place
	Steps int  `spec:"steps,required" min:"1" doc:"How many steps to trace."`
	Ops   bool `spec:"ops" doc:"Also traces each layer's ops on the device. That slows the traced steps down on a GPU, and changes no result."`
}

// Verify implements train.Verifier.
func (p *Profile) Verify(metrics train.MetricSet, faults *schema.Faults) {
	if p.Ops && !metrics.Model {
		faults.NamedWarnf(warning.NoEffect, p.At("ops"), "ops has no effect, as there is no model whose layers it could trace; "+
			"remove it, since the input's ops are traced without it")
	}
}

// Start implements train.Callback.
func (p *Profile) Start(run *train.Run) (train.Hooks, error) {
	if run.Progress.Steps > 0 && run.Folder.Has(TraceFile) {
		return train.Hooks{}, nil
	}
	recorder, left := timeline.New(), p.Steps
	finish := func() error {
		if left < 0 {
			return nil
		}
		left = -1
		if err := run.Trace(nil, false); err != nil {
			return err
		}
		return folder.Write(run.Folder.Path(TraceFile), recorder.Finish)
	}
	return train.Hooks{Close: finish, Step: func() error {
		if left--; left != 0 {
			return nil
		}
		return finish()
	}}, run.Trace(recorder, p.Ops)
}
