package pretrained_test

import (
	"os"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

const languageSpec = `
data:
  train:
    source: {text: {path: digits.txt, context: 4, tokenizer: characters}}
    stages: [{batch: 2}]
  predict:
    source: {arrays: {x: x.npy}}
    stages: [{batch: 3}]
model: {layers: [{pretrained: {from: model, output: logits}}]}
loss: cross_entropy
optimizer: {sgd: 0.3}
predict: {save: y.npy}
`

// The text grows beyond the samples that were trained on, up to the published model's 8 positions.
func TestAMovedRunGeneratesWhatItPredicts(t *testing.T) {
	for _, name := range []string{"GPT2LMHeadModel", "LlamaForCausalLM"} {
		for _, set := range [][]string{nil, {"model.lora={rank: 2}"}} {
			p := tinyModel(t, name).project(t)
			p.Check(folder.WriteBytes(p.Path("spec.yaml"), []byte(languageSpec)))
			p.Check(folder.WriteBytes(p.Path("digits.txt"), []byte("31415926535897932384626433832795028")))
			moved := p.Path("moved")
			p.Check(os.Rename(p.Run(set...).Dir, moved))
			p.Check(os.RemoveAll(p.Path("model")))
			text, err := pipeline.Generate(t.Context(), moved, pipeline.GenerateOptions{Prompt: "271", Tokens: 6}, pipeline.Options{Device: "cpu"})
			p.Check(err)

			p.Array("x", tensor.Of(slices.Concat([]int32{2, 7, 1}, text.Tokens[:5]), 1, 8))
			r, err := runAgain(p, pipeline.RunOptions{Out: moved, Only: "predict"}, append(set, "predict.save=text.npy")...)
			p.Check(err)
			var likeliest []int32
			for logits := range slices.Chunk(r.LoadArray("text.npy").Float32s()[2*10:], 10) {
				likeliest = append(likeliest, int32(slices.Index(logits, slices.Max(logits))))
			}
			if !slices.Equal(text.Tokens, likeliest) {
				t.Errorf("%s with %q generates %v, but predicts %v", name, set, text.Tokens, likeliest)
			}
		}
	}
}
