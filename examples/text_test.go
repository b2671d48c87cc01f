package examples

import (
	"math/rand/v2"
	"regexp"

	"github.com/pipe/pipe/pipeline"
)

// learnsToWrite trains on lines whose last word repeats their first, which only attention can carry so far.
func learnsToWrite(j job) {
	var text []byte
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		animal := []string{"cat", "dog", "hen"}[rng.IntN(3)]
		text = append(text, animal+" is a "+animal+"\n"...)
	}
	j.write("input.txt", text)
	j.run("run", "vars.text="+j.path("input.txt"), "vars.context=16", "vars.width=32", "vars.depth=1", "vars.rate=1e-2", "train.steps_per_epoch=100")
	written, err := pipeline.Generate(j.Context(), j.path("run"), pipeline.GenerateOptions{Prompt: "hen ", Tokens: 48, Temperature: 0.3}, options(nil))
	j.check(err)
	if !regexp.MustCompile(`^(cat is a cat\n|dog is a dog\n|hen is a hen\n){4}$`).MatchString(written.Text) {
		j.Errorf("it writes %q", written.Text)
	}
}
