package mesh_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipe/pipe/pipeline"
)

// gpt is a transformer of 4.2 million parameters, on batches of 8 × 128 tokens.
const gpt = `
data:
  train:
    source: {generate: {count: 64, fields: {x: &tokens {shape: [128], dtype: int32, fill: {integers: 4096}}, y: *tokens}}}
    stages: [cache, {batch: 8}, prefetch_to_device]
model:
  - embedding: {name: tokens, vocabulary: 4096, size: 256}
  - position_embedding
  - transformer: {depth: 4, heads: 4, causal: true}
  - dense: {tie: tokens, bias: false}
loss: cross_entropy
optimizer: adamw
`

// BenchmarkSpreading gives the speed of one way to spread the model over that of another, with one thread for each device.
// They take turns, and the result is the median of the rounds.
func BenchmarkSpreading(b *testing.B) {
	path := filepath.Join(b.TempDir(), "gpt.yaml")
	if err := os.WriteFile(path, []byte(gpt), 0o666); err != nil {
		b.Fatal(err)
	}
	speed := func(device string) float64 {
		plan, err := pipeline.Compile(path, pipeline.Options{Device: "cpu", Set: []string{"device=" + device}})
		if err != nil {
			b.Fatal(err)
		}
		summary, err := plan.Run(b.Context(), pipeline.RunOptions{Out: b.TempDir()})
		if err != nil {
			b.Fatal(err)
		}
		return summary.SamplesPerSecond
	}
	const replicas = "{threads: 2, mesh: {replicas: 2}"
	for name, devices := range map[string][2]string{
		"two shards over one device":          {"{threads: 2, mesh: {shards: 2}}", "{threads: 1}"},
		"partitioned optimizer over replicas": {replicas + ", partition: optimizer}", replicas + "}"},
		"partitioned weights over replicas":   {replicas + ", partition: weights}", replicas + "}"},
	} {
		b.Run(name, func(b *testing.B) {
			var ratios []float64
			for b.Loop() {
				ratios = append(ratios, speed(devices[0])/speed(devices[1]))
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "times-as-fast")
		})
	}
}
