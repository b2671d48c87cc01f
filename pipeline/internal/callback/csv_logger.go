package callback

import (
	"strconv"
	"strings"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// csvLogger needs no quoting, since a metric's name is letters, digits and a few marks.
type csvLogger struct{ columns []string }

func (l *csvLogger) Verify(metrics train.MetricSet, _ *schema.Faults) {
	l.columns = []string{"epoch", "step"}
	if metrics.Model {
		l.columns = append(append(l.columns, "learning_rate"), metrics.Names...)
	}
}

func (l *csvLogger) Start(run *train.Run) (train.Hooks, error) {
	path, text := run.Folder.Path("metrics.csv"), []byte(strings.Join(l.columns, ",")+"\n")
	for _, e := range run.Progress.History {
		text = append(text, l.row(e)...)
	}
	hooks := train.Hooks{Written: func(e record.Epoch) error { return folder.Append(path, l.row(e)) }}
	return hooks, folder.WriteBytes(path, text)
}

func (l *csvLogger) row(e record.Epoch) []byte {
	values, cells := e.Flat(), make([]string, len(l.columns))
	for i, column := range l.columns {
		if value, ok := values.Get(column); ok && i < 2 {
			cells[i] = strconv.Itoa(int(value))
		} else if ok {
			cells[i] = strconv.FormatFloat(value, 'g', -1, 64)
		}
	}
	return []byte(strings.Join(cells, ",") + "\n")
}
