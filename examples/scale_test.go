package examples

import (
	"fmt"
	"image"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/pipe/pipe/pipeline"
)

const tinyImages = `
data:
  train:
    source: {image_folder: photos}
    stages: [shuffle, map: [rescale: 1/255], batch: 256, prefetch]
model: {layers: [flatten, dense: 10]}
loss: cross_entropy
optimizer: sgd
`

// BenchmarkImageFolderRun shows how time and allocation grow with the number of files: it lists them, and trains for
// an epoch.
func BenchmarkImageFolderRun(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			dir := b.TempDir()
			j := job{b, filepath.Join(dir, "spec.yaml"), dir}
			j.write("spec.yaml", []byte(tinyImages))
			for i := range count {
				j.writeImage(fmt.Sprintf("photos/%d/%d.jpg", i%10, i), image.NewGray(image.Rect(0, 0, 8, 8)))
			}
			b.ReportAllocs()
			for b.Loop() {
				_, err := j.compile().Run(b.Context(), pipeline.RunOptions{Out: b.TempDir()})
				j.check(err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/file")
		})
	}
}

// BenchmarkHeapOverEpochs gives the live heap of a whole run, with validation and callbacks, at epochs 2 and 20.
func BenchmarkHeapOverEpochs(b *testing.B) {
	j := job{b, "segment.yaml", b.TempDir()}
	heap := map[int]float64{}
	measure := func(p pipeline.Progress) {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		heap[p.Epoch] = float64(memory.HeapAlloc)
	}
	for b.Loop() {
		plan := j.compile("vars={count: 32, size: 16}", "train.epochs=20", "callbacks=[checkpoint, csv_logger, tensorboard]")
		_, err := plan.Run(b.Context(), pipeline.RunOptions{Out: b.TempDir(), Progress: measure})
		j.check(err)
	}
	b.ReportMetric(heap[2], "B-at-epoch-2")
	b.ReportMetric(heap[20], "B-at-epoch-20")
}
