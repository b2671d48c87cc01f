package train_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/stages"
)

func TestTimingsAddUp(t *testing.T) {
	timing := func(n, workers int) train.Timing {
		d := time.Duration(n)
		stage := stages.StageStats{
			Name: "map", Workers: workers, Samples: n, Busy: 9 * d, Asleep: 2 * d, Starved: 3 * d, Blocked: 4 * d,
			Parts: []stages.Work{{Name: "shapes", Source: true, Busy: d}, {Name: "resize", Busy: 8 * d}},
		}
		input := stages.Stats{Elements: n, Waited: 6 * d, Buffer: workers, Stages: []stages.StageStats{stage}}
		return train.Timing{Samples: n, Elapsed: 10 * d, Waited: 5 * d, Input: input}
	}
	later := timing(2, 4)
	if got, want := (train.Timing{}).Plus(timing(1, 8)).Plus(later), timing(3, 4); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if !reflect.DeepEqual(later, timing(2, 4)) {
		t.Errorf("Plus changed its argument to %+v", later)
	}
}
