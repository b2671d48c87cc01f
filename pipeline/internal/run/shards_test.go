package run_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/format/tfrecord"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/checkpoint"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestACheckpointKeepsTheOrderOfShardsThatItBeganWith(t *testing.T) {
	p := pipetest.New(t, `
data:
  train:
    source: {tfrecord: {path: "*.gz", fields: {x: {key: n, dtype: float32, shape: [1]}}}}
    stages: [shuffle: 1, batch: 5]
model: [{dense: {units: 1, init: ones, bias: false}}]
loss: {expr: "mean(output)"}
optimizer: {sgd: 0}
train: {epochs: 4, steps_per_epoch: 4}
callbacks: [checkpoint]`)
	for n := range byte(2) { // The feature is the shard's number, so an epoch's loss is the second shard's share of it.
		var file bytes.Buffer
		w := gzip.NewWriter(&file)
		example := append([]byte("\x0a\x0b\x0a\x09\x0a\x01n\x12\x04\x1a\x02\x08"), n)
		_, err := w.Write(bytes.Repeat(tfrecord.Frame(example), 40))
		p.Check(err)
		p.Check(w.Close())
		p.Check(os.WriteFile(p.Path(fmt.Sprint(n, ".gz")), file.Bytes(), 0o644))
	}
	mixed := p.Run()
	if losses := mixed.Column("loss"); slices.Min(losses) == 0 || slices.Max(losses) == 1 {
		t.Errorf("the shards do not mix: the losses are %v", losses)
	}
	p.RunWith(pipeline.RunOptions{Out: p.Run("train.epochs=1").Dir, Resume: true}).WantSameBits(mixed)

	dir := p.Run("train.epochs=1").Dir
	paths, err := filepath.Glob(filepath.Join(dir, "checkpoints", "step*"))
	p.Check(err)
	for _, path := range paths {
		c, err := checkpoint.Load(path)
		p.Check(err)
		c.Progress = bytes.Replace(c.Progress, []byte(`"mixes_files":true,`), nil, 1)
		p.Check(folder.Write(path, c.Write))
	}
	if losses := p.RunWith(pipeline.RunOptions{Out: dir, Resume: true}).Column("loss"); !slices.Equal(losses[1:], []float64{0, 1, 1}) {
		t.Errorf("from a checkpoint without mixes_files, the losses are %v", losses)
	}
}
