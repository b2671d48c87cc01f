package train

import (
	"fmt"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/stages"
)

// Bottleneck names what limited a stretch of training, and says what would help. The consumer is what took the
// batches, such as "model", or "" if nothing held them.
func (t Timing) Bottleneck(consumer string, prefetch stages.Prefetch) (name, advice string) {
	wait, overlaps := t.WaitShare(), prefetch.To != stages.Nowhere
	waited := fmt.Sprintf("the device waited for input %.0f%% of the time", 100*wait)
	// Overlapped, the slower side hides the other, so any real wait convicts the input. In turn, the larger share does.
	if len(t.Input.Stages) == 0 || consumer != "" && (wait < 0.1 || !overlaps && wait < 0.5) {
		if !overlaps && wait >= 0.05 {
			return consumer, waited + ", which prefetch_to_device as the last stage would hide"
		}
		return consumer, waited + ", so only a faster device or a smaller model would help"
	}

	stage, part := t.Input.Slowest()
	name, remedy := "op "+part.Name, "move it before a cache stage if it is not random, or make the images smaller first"
	switch {
	case part.Source:
		name, remedy = "source "+part.Name, "add a cache stage, or if it reads files, use faster storage"
	case part.Name == "copy":
		name, remedy = "stage "+stage.Name, "keep the data in a narrower type, which the model casts by itself"
	}
	sleepy := stage.Asleep > stage.Busy/2
	if !stage.Tuned && stage.Name != "scan" && (sleepy || stage.Workers < cores.Count()) {
		remedy = "raise workers, or set it to auto"
	}
	if !overlaps && consumer != "" {
		remedy = "add prefetch_to_device as the last stage; then " + remedy
	}
	share := 100 * part.Busy.Seconds() / max(stage.Busy.Seconds(), 1e-9)
	return name, fmt.Sprintf("%s, and this took %.0f%% of the work of %s on %d workers; %s", waited, share, stage.Name, stage.Workers, remedy)
}
