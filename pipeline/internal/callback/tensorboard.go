package callback

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/tfevents"
	"github.com/pipe/pipe/pipeline/internal/train"
)

// An event file's name has the time at which it was started between these.
const (
	eventsPrefix = "events.out.tfevents."
	eventsSuffix = ".pipe"
)

type tensorboard struct{}

// Start replaces any earlier event file, which may hold epochs that a resumed run will do again. The new one has a
// later name, as a TensorBoard that is running never reads a file twice.
func (tensorboard) Start(run *train.Run) (train.Hooks, error) {
	dir, now := run.Folder.Path("tensorboard"), time.Now()
	if err := removeEvents(dir); err != nil {
		return train.Hooks{}, err
	}
	path := filepath.Join(dir, fmt.Sprintf("%s%d.%09d%s", eventsPrefix, now.Unix(), now.Nanosecond(), eventsSuffix))
	events := tfevents.Header(now)
	for _, e := range run.Progress.History {
		events = append(events, epochEvent(e)...)
	}
	// The file cannot be written under a temporary name, because TensorBoard reads every file that has tfevents anywhere in its name.
	return train.Hooks{Written: func(e record.Epoch) error { return folder.Append(path, epochEvent(e)) }}, folder.Append(path, events)
}

// epochEvent counts in epochs, as Keras does, so the epoch needs no curve of its own.
func epochEvent(e record.Epoch) []byte { return tfevents.Scalars(time.Now(), e.Epoch, e.Flat()[1:]) }

// removeEvents leaves a folder that has none of this callback's files.
func removeEvents(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if name := file.Name(); err == nil && strings.HasPrefix(name, eventsPrefix) && strings.HasSuffix(name, eventsSuffix) {
			err = os.Remove(filepath.Join(dir, name))
		}
	}
	return err
}
