// Package callback holds the callbacks that a spec can list: checkpoints, early stopping, lowering the learning rate on a
// plateau, loggers and the profiler. They follow the callbacks of Keras and Lightning.
package callback

import (
	"fmt"
	"math"
	"time"

	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// Kinds lists the callbacks.
var Kinds = schema.Registry[train.Callback]{Noun: "callback", Kinds: []schema.Kind[train.Callback]{
	{Name: "throughput", Doc: "Logs each epoch's time and samples per second.", New: func() train.Callback { return new(throughput) }},
	{Name: "checkpoint", Doc: "Saves checkpoints, and the best weights as checkpoints/best.safetensors.", New: func() train.Callback { return new(checkpointer) }},
	{Name: "early_stopping", Doc: "Ends training when a metric stops improving.", New: func() train.Callback { return new(earlyStopping) }},
	{Name: "reduce_lr_on_plateau", Doc: "Lowers the learning rate when a metric stops improving.", New: func() train.Callback { return new(plateau) }},
	{Name: "tensorboard", Doc: "Writes each epoch's metrics to tensorboard/, for TensorBoard.", New: func() train.Callback { return new(tensorboard) }},
	{Name: "csv_logger", Doc: "Writes each epoch's metrics to metrics.csv.", New: func() train.Callback { return new(csvLogger) }},
	{Name: "profile", Doc: "Writes the first steps to trace.json, in Chrome's trace format.", New: func() train.Callback { return new(Profile) }},
}}

type throughput struct{}

func (throughput) Start(run *train.Run) (train.Hooks, error) {
	return train.Hooks{Epoch: func(e record.Epoch) error {
		t := run.LastEpoch
		run.Log.Info("throughput", "epoch", e.Epoch, "time", t.Elapsed.Round(time.Millisecond),
			"samples_per_second", math.Round(t.Rate()*10)/10, "input_wait", fmt.Sprintf("%.0f%%", 100*t.WaitShare()))
		return nil
	}}, nil
}
