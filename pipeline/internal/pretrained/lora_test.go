package pretrained_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// changed names the tensors in which two runs' final weights differ.
func changed(before, after pipetest.Result) (names []string) {
	first, last := before.Weights(), after.Weights()
	if len(first) != len(last) {
		after.T.Errorf("the final weights are %d tensors, want the model's own %d", len(last), len(first))
	}
	for name := range first {
		if !slices.Equal(first[name], last[name]) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestLoRAChangesOnlyTheKernelsThatItMatches(t *testing.T) {
	for _, c := range []struct {
		model, lora string
		ends        []string
	}{
		{"GPT2LMHeadModel", "{rank: 2}", []string{".query.kernel", ".value.kernel"}},
		{"LlamaForCausalLM", "{rank: 2, alpha: 16, match: ['*.up', '*.key.kernel']}", []string{".up.kernel", ".key.kernel"}},
		{"resnet18", "{rank: 1, match: '*'}", []string{".kernel"}},
	} {
		t.Run(c.model, func(t *testing.T) {
			p := tinyModel(t, c.model).project(t)
			start, adapted := p.Run(untrained...), p.Run("model.lora="+c.lora, "train.epochs=3", "optimizer={adam: 0.02}")
			var want []string
			for name := range start.Weights() {
				if slices.ContainsFunc(c.ends, func(end string) bool { return strings.HasSuffix(name, end) }) {
					want = append(want, name)
				}
			}
			slices.Sort(want)
			if got := changed(start, adapted); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("training changed %v, want %v", got, want)
			}
			// The run predicted with its adapters apart. The same model without them must agree, given the sums.
			merged := p.Run(append([]string{"model.weights=" + adapted.Path("weights.safetensors")}, untrained...)...)
			wantOutputs(merged, adapted.LoadArray("y.npy").Float32s(), 1e-4)
			if pipetest.Near(start.LoadArray("y.npy").Float32s(), merged.LoadArray("y.npy").Float32s(), 1e-3) {
				t.Error("the adapters changed no output")
			}
		})
	}
}

// With b at zero, a step of SGD adds −rate·(alpha/rank)²·a·aᵀ·g to a kernel whose gradient is g.
func TestLoRATakesTheStepThatItsFormulaGives(t *testing.T) {
	const kernel, rank, scale = "body.0.attention.value", 2, 3.0
	p := tinyModel(t, "LlamaModel").project(t)
	adapted := p.Run("model.lora={rank: 2, alpha: 6}", "callbacks=checkpoint")
	start, full := p.Run(untrained...).Weights()[kernel+".kernel"], p.Run().Weights()[kernel+".kernel"]
	a := adapted.Tensors("checkpoints/step-00000001.safetensors")[kernel+".lora_a"]
	rows := len(a) / rank
	columns, want := len(start)/rows, slices.Clone(start)
	for at := range want {
		for row := range rows {
			other := row*columns + at%columns
			for k := range rank {
				want[at] += scale * scale * a[at/columns*rank+k] * a[row*rank+k] * (full[other] - start[other])
			}
		}
	}
	if got := adapted.Weights()[kernel+".kernel"]; !pipetest.Near(got, want, 2e-6) || pipetest.Near(got, start, 1e-4) {
		t.Errorf("the kernel went from\n%.6f to\n%.6f, want\n%.6f", start, got, want)
	}
}

func TestLoRAResumesAndWorksOnAMeshAndFromACheckpoint(t *testing.T) {
	p := tinyModel(t, "LlamaForCausalLM").project(t)
	set := []string{"model.lora=2", "optimizer={adam: {learning_rate: 0.02, ema: 0.5}}", "callbacks=checkpoint", "train.epochs=3"}
	whole, first := p.Run(set...), p.Run(set[:3]...)
	resumed, err := runAgain(p, pipeline.RunOptions{Out: first.Dir, Resume: true}, set...)
	p.Check(err)
	resumed.WantSameBits(whole)
	p.Run(append(set, "device={mesh: {stages: 2}, recompute: true}")...).WantWeightsNear(whole, 1e-4)

	want, checkpoint := whole.LoadArray("y.npy").Float32s(), "model.weights="+whole.Path("checkpoints", "step-00000003.safetensors")
	wantOutputs(p.Run(append([]string{"model.lora=2", checkpoint}, untrained...)...), want, 1e-5)
	_, err = runAgain(p, pipeline.RunOptions{}, checkpoint)
	pipetest.WantError(t, err, "apart from its kernel")
}

func TestLoRALeavesTheLayersThatAFileSkipsTrainable(t *testing.T) {
	p := pipetest.New(t, `
data: {train: {source: {arrays: {x: x.npy}}, stages: [{batch: 3}]}}
model:
  parameters: {gain: {shape: [], init: ones}}
  layers: [{dense: {units: 4, name: body}}, batch_norm, {dense: {units: 2, name: head}}, {expr: head * gain}]
loss: {expr: mean(tanh(output + 0.3))}
optimizer: {sgd: 0.1}
`)
	p.Array("x", values("x", []int{3, 5}))
	start := p.Run()
	adapted := p.Run("model.weights={path: "+start.Path("weights.safetensors")+", skip: head}", "model.lora={rank: 1, match: body}")
	if got, want := changed(start, adapted), []string{"body.kernel", "head.bias", "head.kernel"}; !slices.Equal(got, want) {
		t.Errorf("training changed %v, want %v", got, want)
	}
	for lora, text := range map[string]string{"2": "the model has no attention", "{rank: 2, match: bdy}": `did you mean "body"`, "{rank: 2, match: '['}": "not a glob"} {
		_, err := runAgain(p, pipeline.RunOptions{}, "model.lora="+lora)
		pipetest.WantError(t, err, text)
	}
}
