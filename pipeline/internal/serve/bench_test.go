package serve_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
)

// timed gives an example's model untrained weights, and measures predict.benchmark on pictures of a size.
func timed(b *testing.B, example string, size, batch int) *pipeline.Summary {
	b.Helper()
	data := fmt.Sprintf("{source: {generate: {count: %d, fields: {image: {shape: [%d, %[2]d, 3], fill: normal}, label: {dtype: int64, fill: zeros}}}}, stages: [{batch: %[1]d}]}", batch, size)
	plan, err := pipeline.Compile(filepath.Join("..", "..", "..", "examples", example), pipeline.Options{Device: "cpu", Set: []string{
		"data=null", "data={train: " + data + ", predict: " + data + "}", "train=null", "callbacks=null", "predict={benchmark: true}",
	}})
	if err != nil {
		b.Fatal(err)
	}
	summary, err := plan.Run(b.Context(), pipeline.RunOptions{Out: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	return summary
}

// sender gives a function that sends one picture as a binary tensor, or a cut one, and checks the status.
func sender(b *testing.B, run *pipeline.Summary, size int) func(good bool) {
	s, picture := start(b, run.Dir, pipeline.ServeOptions{}), tensor.New(tensor.Float32, 1, size, size, 3)
	header := fmt.Sprintf(`{"inputs": [{"name": "image", "datatype": "FP32", "shape": [1, %d, %[1]d, 3], "parameters": {"binary_data_size": %d}}]}`, size, len(picture.Data))
	route, body := "/v2/models/"+run.Name+"/infer", header+string(picture.Data)
	return func(good bool) {
		if good {
			s.want(200, "outputs", route, body, "Inference-Header-Content-Length", strconv.Itoa(len(header)))
		} else {
			s.want(400, "error", route, body[:len(body)/2], "Inference-Header-Content-Length", strconv.Itoa(len(header)))
		}
	}
}

// crowd shares some requests among 32 clients.
func crowd(requests int, send func(number int64)) {
	var clients sync.WaitGroup
	var sent atomic.Int64
	for range 32 {
		clients.Go(func() {
			for n := sent.Add(1); n <= int64(requests); n = sent.Add(1) {
				send(n)
			}
		})
	}
	clients.Wait()
}

// BenchmarkThirtyTwoClients compares a served ResNet-18 with the model alone, on batches of 32. The clients share its cores.
func BenchmarkThirtyTwoClients(b *testing.B) {
	const requests = 2048
	run := timed(b, "resnet.yaml", 64, 32)
	send := sender(b, run, 64)
	crowd(256, func(int64) { send(true) })
	for b.Loop() {
		crowd(requests, func(int64) { send(true) })
	}
	rate := float64(b.N*requests) / b.Elapsed().Seconds()
	b.ReportMetric(rate, "samples/s")
	b.ReportMetric(100*rate/run.Benchmark.SamplesPerSecond, "%-of-the-model's")
}

// BenchmarkOneClient measures what a request adds to the time of the quick start's model.
func BenchmarkOneClient(b *testing.B) {
	run := timed(b, "quickstart.yaml", 32, 1)
	send := sender(b, run, 32)
	for b.Loop() {
		send(true)
	}
	b.ReportMetric(1000*(b.Elapsed().Seconds()/float64(b.N)-1/run.Benchmark.SamplesPerSecond), "added-ms")
}

// BenchmarkManyRequests sends 100,000, of which a tenth are bad, and reports the live heap after a fifth of them and after all.
func BenchmarkManyRequests(b *testing.B) {
	send := sender(b, timed(b, "quickstart.yaml", 32, 1), 32)
	for b.Loop() {
		for i, requests := range []int{20_000, 80_000} {
			crowd(requests, func(n int64) { send(n%10 != 0) })
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, []string{"early-MB", "final-MB"}[i])
		}
	}
}
