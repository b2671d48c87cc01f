package examples

import (
	"math"
	"os"
	"slices"
	"time"

	"github.com/pipe/pipe/pipeline"
)

func equalsOneDevice(j job) {
	j.run("mesh")
	j.run("one", "device.mesh=null", "train.accumulate=2")
	got := j.weights("mesh")
	for name, want := range j.weights("one") {
		if !slices.EqualFunc(got[name], want, func(g, w float64) bool { return math.Abs(g-w) < 1e-6 }) {
			j.Errorf("%s is %v on the mesh, and %v on one device", name, got[name], want)
		}
	}
}

func saysWhetherABatchFits(j job) {
	small, err := j.compile("vars={batch: 2, limit: 100MiB}").Explain(j.Context(), true)
	j.check(err)
	if !small.Fits || !small.Deterministic || small.PeakDeviceBytes == 0 || small.PeakDeviceBytes > 100<<20 {
		j.Errorf("for a batch of 2, fits is %t, and the probe gave %+v", small.Fits, small.Probe)
	}
	large, err := j.compile("vars.limit=100MiB").Explain(j.Context(), false)
	j.check(err)
	if large.Fits || large.MaxBatchSize < 2 || large.MaxBatchSize >= 32 {
		j.Errorf("for a batch of 32, fits is %t, and the largest batch is %d", large.Fits, large.MaxBatchSize)
	}
}

func comparesOnTheSameBatches(j job) {
	small := options([]string{"vars={samples: 64, batch: 2}", "data.train.source.generate.fields.x.shape=[4, 8]"})
	brief := pipeline.CompareOptions{Trials: 2, TrialTime: 10 * time.Millisecond, Out: j.dir}
	comparison, err := pipeline.Compare(j.Context(), []string{j.spec}, small, brief)
	j.check(err)
	if !comparison.SameBatches || len(comparison.Variants) != 2 {
		j.Fatalf("want two variants with the same batches, got %+v", comparison)
	}
	for _, variant := range comparison.Variants {
		if _, err := os.Stat(variant.Trace); err != nil {
			j.Errorf("%s has no trace: %v", variant.Name, err)
		}
	}
}

func fitsOnlyInShards(j job) {
	if alone, err := j.compile("device.mesh.shards=1").Explain(j.Context(), false); err != nil || alone.Fits {
		j.Errorf("the model fits on one device (%v)", err)
	}
	j.wantAtLeast(j.run("run", "vars.count=128").Metrics, "accuracy", 0.1) // guessing scores 1/256
}
