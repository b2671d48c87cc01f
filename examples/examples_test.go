package examples

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/pipeline"
)

var tests = map[string]func(job){
	"bert.yaml":              ratesReviews,
	"char-gpt.yaml":          learnsToWrite,
	"denoise.yaml":           removesNoise,
	"fashion-mnist.yaml":     learnsFromIDXFiles,
	"fine-tune.yaml":         trainsOnlyTheNewHead,
	"forecast.yaml":          forecastsACycle,
	"hippocampus.yaml":       predictsScansWithAllFolds,
	"segment-volumes.yaml":   segmentsVolumes,
	"search.yaml":            searchesAtRandom,
	"sharded.yaml":           fitsOnlyInShards,
	"generator.yaml":         learnsFromAnotherProgram,
	"gpt2-lora.yaml":         picksUpAStyle,
	"memory-probe.yaml":      saysWhetherABatchFits,
	"mesh.yaml":              equalsOneDevice,
	"mix.yaml":               gainsFromTheNoisyPictures,
	"predict-photos.yaml":    namesNewPhotos,
	"prefetch-ab.yaml":       comparesOnTheSameBatches,
	"pretrained-photos.yaml": learnsFromFewPhotos,
	"quickstart.yaml":        namesShapes,
	"rare-classes.yaml":      findsRareClasses,
	"resnet.yaml":            classifiesPhotosOfMixedSizes,
	"segment.yaml":           segmentsShapes,
	"sweep.yaml":             picksTheBestRate,
	"table.yaml":             classifiesRowsWithTextAndGaps,
	"unet-isbi.yaml":         goesFromFoldsToPredictedTIFFs,
}

func TestExamples(t *testing.T) {
	specs, _ := filepath.Glob("*.yaml")
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range specs {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			if !strings.Contains(string(readme), "("+spec+")") {
				t.Error("README.md does not list it")
			}
			test, ok := tests[spec]
			if !ok {
				t.Fatal("it has no test")
			}
			test(job{t, spec, t.TempDir()})
		})
	}
}

// job is an example, and a folder for its files.
type job struct {
	testing.TB
	spec, dir string
}

func (j job) path(names ...string) string { return filepath.Join(j.dir, filepath.Join(names...)) }

func (j job) check(err error) {
	j.Helper()
	if err != nil {
		j.Fatal(err)
	}
}

func (j job) write(name string, data []byte) {
	j.Helper()
	j.check(os.MkdirAll(filepath.Dir(j.path(name)), 0o777))
	j.check(os.WriteFile(j.path(name), data, 0o666))
}

// options keep each job to one thread, since they all run at once.
func options(set []string) pipeline.Options {
	return pipeline.Options{Set: slices.Concat(set, []string{"device.threads=1"}), Device: "cpu"}
}

func (j job) compile(set ...string) *pipeline.Plan {
	j.Helper()
	plan, err := pipeline.Compile(j.spec, options(set))
	j.check(err)
	for _, warning := range plan.Warnings() {
		j.Errorf("an example should give no warning, but: %v", warning)
	}
	return plan
}

// run runs the example in the folder out.
func (j job) run(out string, set ...string) *pipeline.Summary {
	j.Helper()
	summary, err := j.compile(set...).Run(j.Context(), pipeline.RunOptions{Out: j.path(out)})
	j.check(err)
	return summary
}

func (j job) metric(metrics pipeline.Metrics, name string) float64 {
	j.Helper()
	value, ok := metrics.Get(name)
	if !ok {
		j.Fatalf("there is no %s among %v", name, metrics)
	}
	j.Logf("%s is %.3f", name, value)
	return value
}

func (j job) wantAtLeast(metrics pipeline.Metrics, name string, least float64) {
	j.Helper()
	if value := j.metric(metrics, name); !(value >= least) {
		j.Errorf("%s is %.3f, want at least %v", name, value, least)
	}
}

func (j job) weights(run string) map[string][]float64 {
	j.Helper()
	file, err := safetensors.Open(j.path(run, "weights.safetensors"))
	j.check(err)
	defer file.Close()
	weights := map[string][]float64{}
	for _, name := range file.Names() {
		t, err := file.Read(name)
		j.check(err)
		weights[name] = pipeline.Values(pipeline.Field{Tensor: t})
	}
	return weights
}

// predictions gives the columns sample and class of a run's predictions.csv, as a map.
func (j job) predictions(run string) map[string]string {
	j.Helper()
	file, err := os.Open(j.path(run, "predictions.csv"))
	j.check(err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	j.check(err)
	if rows[0][0] != "sample" || rows[0][1] != "class" {
		j.Fatalf("the header is %q", rows[0])
	}
	classes := map[string]string{}
	for _, row := range rows[1:] {
		classes[row[0]] = row[1]
	}
	return classes
}
