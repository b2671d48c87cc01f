package train

import (
	"fmt"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Bottleneck names what limited the speed of some of the run's training, and says what would help.
func (r *Run) Bottleneck(t Timing) (name, advice string) {
	consumer := ""
	if r.Programs.Job.Model != nil {
		consumer = "model"
	} else if r.Spec.StepTime > 0 {
		consumer = "step_time"
	}
	return bottleneck(t, consumer, r.Data[step.Train].Prefetch(), r.Cached)
}

// bottleneck is given the name of what took the batches, or "" if nothing spent time on them.
func bottleneck(t Timing, consumer string, prefetch stages.Prefetch, cached bool) (name, advice string) {
	wait, overlaps := t.WaitShare(), prefetch.To != stages.Nowhere
	waited := fmt.Sprintf("the device waited for input %.0f%% of the time", 100*wait)
	// With prefetching, the device waits only if the input is the slower of the two. Without, they take turns, and the
	// one with the larger share of the time is the bottleneck.
	if len(t.Input.Stages) == 0 || consumer != "" && (wait < 0.1 || !overlaps && wait < 0.5) {
		if !overlaps && wait >= 0.05 {
			return consumer, waited + ", which prefetch_to_device as the last stage would hide"
		}
		return consumer, waited + ", so only a faster device or a smaller model would help"
	}

	stage, part := t.Input.Slowest()
	name, remedy := "op "+part.Name, "move it before a cache stage if it is not random, or make the images smaller first"
	switch {
	case part.Source && cached:
		name, remedy = "source "+part.Name, "only the first pass reads the source, and a narrower type before the cache would speed up the later ones"
	case part.Source:
		name, remedy = "source "+part.Name, "add a cache stage, or if it reads files, use faster storage"
	case part.Name == "copy":
		name, remedy = "stage "+stage.Name, "keep the data in a narrower type, which the model casts by itself"
	}
	waitsOnStorage := stage.Asleep > stage.Busy/2
	if !stage.Tuned && stage.Name != "scan" && (waitsOnStorage || stage.Workers < cores.Count()) {
		remedy = "raise workers, or set it to auto"
	}
	if !overlaps && consumer != "" {
		remedy = "add prefetch_to_device as the last stage; then " + remedy
	}
	share := 100 * part.Busy.Seconds() / max(stage.Busy.Seconds(), 1e-9)
	workers := fmt.Sprint(stage.Workers, " workers")
	if stage.Workers == 1 {
		workers = "1 worker"
	}
	return name, fmt.Sprintf("%s, and this took %.0f%% of the work of %s on %s; %s", waited, share, stage.Name, workers, remedy)
}
