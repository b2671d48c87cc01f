package train

import (
	"bytes"
	"encoding/json"
	"math"
	"os"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/record"
)

// historyBlock is the most epochs that a checkpoint holds. It leaves the earlier blocks to metrics.jsonl, so that saving
// one costs no more late in a long run than early on.
const historyBlock = 100

// archivedEpochs counts the first epochs of a history that a checkpoint leaves out.
func archivedEpochs(history []record.Epoch) int {
	return max(len(history)-1, 0) / historyBlock * historyBlock
}

// ReadHistory gives as much of a run's metrics.jsonl as can be read: a run that failed may have left none, or half a line.
func ReadHistory(dir folder.Folder) (history []record.Epoch) {
	text, _ := os.ReadFile(dir.Path(folder.Metrics))
	for line := range bytes.Lines(text) {
		var epoch record.Epoch
		if json.Unmarshal(line, &epoch) == nil {
			history = append(history, epoch)
		}
	}
	return history
}

// readArchive gives the first epochs of the run in a folder. Training does not depend on their metrics, so it only warns
// of any that are lost.
func (r *Run) readArchive(dir folder.Folder, count int) []record.Epoch {
	if count == 0 {
		return nil
	}
	epochs, lost := make([]record.Epoch, count), count
	for _, epoch := range ReadHistory(dir) {
		if i := epoch.Epoch - 1; i >= 0 && i < count && epochs[i].Epoch == 0 {
			epochs[i], lost = epoch, lost-1
		}
	}
	for i := range epochs {
		if epochs[i].Epoch == 0 {
			epochs[i] = record.Epoch{Epoch: i + 1, LearningRate: math.NaN()}
		}
	}
	if lost > 0 {
		r.Log.Warn("some early epochs are missing from the file of metrics, so their lines stay empty; training is not affected",
			"file", dir.Path(folder.Metrics), "epochs", lost, warning.Key, warning.DamagedCheckpoint)
	}
	return epochs
}

// syncArchive makes sure that the epochs which a checkpoint leaves out have reached the disk before it does.
func (r *Run) syncArchive(count int) error {
	if count <= r.synced || !r.Writes() {
		return nil
	}
	r.synced = count
	return folder.Sync(r.Folder.Path(folder.Metrics))
}

func jsonLines(epochs ...record.Epoch) (text []byte) {
	for _, epoch := range epochs {
		line, _ := epoch.MarshalJSON() // Every number has a form in JSON.
		text = append(append(text, line...), '\n')
	}
	return text
}
