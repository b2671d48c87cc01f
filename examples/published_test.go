package examples

import (
	"os"
	"slices"
	"strings"

	"github.com/pipe/pipe/pipeline"
)

// need skips an example unless PIPE_MODELS says that Hugging Face's cache has its model, as .ci/check-models arranges.
func (j job) need(model string) {
	if !slices.Contains(strings.Fields(os.Getenv("PIPE_MODELS")), model) {
		j.Skipf("PIPE_MODELS does not list %s", model)
	}
}

func learnsFromFewPhotos(j job) {
	j.need("timm/resnet18.a1_in1k")
	j.album("photos", "sand", "plum")
	j.wantAtLeast(j.run("run", "vars.photos="+j.path("photos"), "vars.classes=2").Metrics, "val_accuracy", 0.9)
}

func ratesReviews(j job) {
	j.need("distilbert/distilbert-base-uncased")
	table := []byte("text,rating\n")
	for subject := range strings.FieldsSeq("film food hotel book concert show meal trip room game") {
		for _, verdict := range []string{"great,good", "lovely,good", "superb,good", "awful,bad", "dull,bad", "poor,bad"} {
			table = append(table, "The "+subject+" was "+verdict+"\n"...)
		}
	}
	j.write("reviews.csv", table)
	j.wantAtLeast(j.run("run", "vars.table="+j.path("reviews.csv"), "train.epochs=5").Metrics, "val_accuracy", 0.9)
}

func picksUpAStyle(j job) {
	j.need("openai-community/gpt2")
	j.write("input.txt", []byte(strings.Repeat("Quoth the goose, honk.\n", 200)))
	j.run("run", "vars.text="+j.path("input.txt"), "vars.context=16", "train.steps_per_epoch=10")
	written, err := pipeline.Generate(j.Context(), j.path("run"), pipeline.GenerateOptions{Prompt: "Quoth the", Tokens: 4}, options(nil))
	if j.check(err); written.Text != "Quoth the goose, honk" {
		j.Errorf("it writes %q", written.Text)
	}
}
