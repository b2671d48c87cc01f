package mesh_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/step"
)

var (
	meshes = flag.Int("meshes", 40, "how many random meshes to try")
	onCUDA = flag.Bool("cuda", false, "put those meshes on GPUs, with buckets of gradients that are small enough to fill")
)

// spreadable has a short last batch and a short last step, so that some replicas are idle.
const spreadable = `
vars: {x: {shape: [5], fill: normal}, batch: 3}
x-data: &data
  source: {generate: {count: 13, fields: {x: $x, label: {dtype: int64, fill: {integers: 5}}}}}
  stages: [{batch: $batch}]
data: {train: *data, validation: *data, predict: *data}
loss: cross_entropy
metrics: [accuracy]
train: {epochs: 2}
predict: {save: out.npy}
`

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

// drawModel gives an input, and layers that end in five classes. A ? stands for a width.
func drawModel(r *rand.Rand) (input, layers string) {
	some := func(choices ...string) (text string) {
		for range 2 + r.IntN(3) {
			text += pick(r, choices...) + ", "
		}
		return text
	}
	switch r.IntN(3) {
	case 0:
		input = "{shape: [5], fill: normal}"
		layers = "{dense: ?}, " + some("{dense: {units: ?, activation: gelu}}", "{dense: {units: ?, activation: softmax}}", "layer_norm", "rms_norm", "{dropout: 0.3}",
			"{dense: {units: ?, trainable: false}}", "{activation: tanh}") + "{dense: 5}"
	case 1:
		input = "{shape: [6, 6, 4], fill: normal}"
		layers = "{conv2d: {filters: 8, padding: same}}, " + some("{conv2d: {filters: 8, padding: same, activation: silu}}", "{conv2d: {filters: 8, kernel: 1, groups: 4}}",
			"{depthwise_conv2d: {padding: same}}", "batch_norm", "{group_norm: 2}", "{max_pool2d: {size: 3, stride: 1, padding: same}}", "{avg_pool2d: {size: 2, stride: 1, padding: same}}",
			"{conv2d_transpose: {filters: 8, stride: 1}}", "{unet: {classes: 8, filters: [4], padding: same}}") + pick(r, "flatten", "global_avg_pool2d") + ", {dense: 5}"
	default:
		input = "{shape: [4], dtype: int32, fill: {integers: 5}}"
		layers = "{embedding: {name: words, input: x, vocabulary: 5, size: 8}}, " + some("position_embedding", "{transformer: {depth: 1, heads: 4, mlp: ?, causal: true}}",
			"{attention: {heads: 4, kv_heads: 2, rope: 100}}", "{attention: {heads: 2, dropout: 0.2}}") + "global_avg_pool1d, " + pick(r, "{dense: 5}", "{dense: {tie: words}}")
	}
	for strings.Contains(layers, "?") {
		layers = strings.Replace(layers, "?", fmt.Sprint(4+r.IntN(8)), 1)
	}
	return input, layers
}

// drawLayout splits about half of the tensors, each along any axis that is long enough.
func drawLayout(r *rand.Rand, tensors []pipeline.TensorPlan, shards int) string {
	var rules []string
	for _, t := range tensors {
		if axis := r.IntN(len(t.Shape)); r.IntN(3) > 0 && t.Shape[axis] >= shards {
			t.Layout[axis] = "shards"
		}
		rules = append(rules, t.Name+": ["+strings.Join(t.Layout, ", ")+"]")
	}
	return "{" + strings.Join(rules, ", ") + "}"
}

func TestAnyMeshGivesOneDevicesUpdates(t *testing.T) {
	if *onCUDA {
		defer func(usual int) { step.BucketBytes = usual }(step.BucketBytes)
		step.BucketBytes = 100
	}
	for seed := range *meshes {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if !*onCUDA {
				t.Parallel()
			}
			r := rand.New(rand.NewPCG(uint64(seed), 19))
			input, layers := drawModel(r)
			optimizer := pick(r, "sgd: {momentum: 0.8, learning_rate: 0.05", "adamw: {epsilon: 0.05, learning_rate: 0.01", "rmsprop: {epsilon: 0.05") +
				pick(r, "", ", clip_norm: 0.5") + pick(r, "", ", ema: 0.5") + "}"
			lora := pick(r, "", "", "", ", lora: {rank: 4, match: 'dense_*'}")
			if strings.Contains(layers, "tie") {
				lora = ""
			}
			p := pipetest.New(t, spreadable+"model: {layers: ["+layers+"]"+lora+"}\noptimizer: {"+optimizer+"}")
			replicas, shards, accumulate := 1+r.IntN(3), 1+r.IntN(4), 1+r.IntN(2)
			alone := []string{"vars.x=" + input, fmt.Sprint("train.accumulate=", replicas*accumulate)}
			device := fmt.Sprintf("device={mesh: {replicas: %d, shards: %d, stages: %d}, partition: %s, offload: %s, recompute: %s, check_numerics: %s, schedule: %s, layout: %s}",
				replicas, shards, 1+r.IntN(3), pick(r, "none", "optimizer", "weights"), pick(r, "true", "false"), pick(r, "true", "false"), pick(r, "true", "false", "false"),
				pick(r, "interleaved", "grouped"), pick(r, "auto", drawLayout(r, p.Explain(alone...).Tensors, shards)))
			t.Log(layers, optimizer, lora, device)
			want := p.Run(alone...)
			if *onCUDA {
				p.Device = "cuda"
			}
			got := p.Run(alone[0], fmt.Sprint("train.accumulate=", accumulate), device, "device.cuda.logical=36")
			got.WantWeightsNear(want, 2e-5)
			if !pipetest.Near(got.Column("val_loss"), want.Column("val_loss"), 1e-4) || !pipetest.Near(got.LoadArray("out.npy").Float32s(), want.LoadArray("out.npy").Float32s(), 2e-4) {
				t.Errorf("the predictions differ, or val_loss is %v, want %v", got.Column("val_loss"), want.Column("val_loss"))
			}
			if got.PeakDeviceBytes > got.PlannedDeviceBytes {
				t.Errorf("the peak is %d bytes, and the plan %d", got.PeakDeviceBytes, got.PlannedDeviceBytes)
			}
		})
	}
}

const (
	smallTransformer = spreadable + `
model: [{embedding: {input: x, vocabulary: 5, size: 8}}, {transformer: {depth: 2, heads: 2, mlp: 9}}, global_avg_pool1d, {dense: 5}]
optimizer: {adam: {epsilon: 0.05, clip_norm: 0.5, ema: 0.5}}
callbacks: [checkpoint]
`
	tokens     = "vars.x={shape: [4], dtype: int32, fill: {integers: 5}}"
	everything = "device={mesh: {replicas: 2, stages: 2, shards: 2}, partition: weights, offload: true}"
)

func TestARunResumesOnAnyMesh(t *testing.T) {
	p := pipetest.New(t, smallTransformer)
	whole := p.Run(tokens, everything)
	stopped := func() pipeline.RunOptions {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		o := pipeline.RunOptions{Out: t.TempDir(), Progress: func(at pipeline.Progress) {
			if at.Epoch == 2 {
				stop()
			}
		}}
		if _, err := p.Compile(tokens, everything).Run(ctx, o); !errors.Is(err, context.Canceled) {
			t.Fatalf("the run that was stopped gave %v", err)
		}
		return pipeline.RunOptions{Out: o.Out, Resume: true}
	}
	p.RunWith(stopped(), tokens, everything).WantSameBits(whole)
	p.RunWith(stopped(), tokens, "train.accumulate=2").WantWeightsNear(whole, 1e-5)
	p.RunWith(stopped(), tokens, "device={mesh: {replicas: 2, shards: 3}, partition: optimizer}").WantWeightsNear(whole, 1e-5)
}

func TestSixteenBitsStayNearOneDevice(t *testing.T) {
	p := pipetest.New(t, smallTransformer)
	for _, precision := range []string{"device={precision: float16}", "device={precision: bfloat16, stochastic_rounding: true}"} {
		p.Run(tokens, everything, precision).WantWeightsNear(p.Run(tokens, "train.accumulate=2", precision), 2e-4)
	}
}

func TestReplicasWithBatchesOfOtherLengthsTakeTurns(t *testing.T) {
	p := pipetest.New(t, `
data:
  train:
    source: {csv: {path: rows.csv, fields: {x: {columns: text, tokenizer: characters}, y: [y]}}}
    stages: [{batch: {size: 1, pad: {x: 0}, lengths: [1, 2, 4]}}]
model: [{embedding: {input: x, vocabulary: 8, size: 4}}, {dense: 3}, {global_avg_pool1d: {mask: present}}, {dense: 1}]
loss: mse
optimizer: sgd`)
	p.Write("rows.csv", "text,y\na,1\nabc,2\nb,3\nba,4\ncab,5\nab,6\nc,7\n")
	p.Run("device={mesh: {replicas: 3, stages: 2}, partition: weights}").WantWeightsNear(p.Run("train.accumulate=3"), 1e-6)
}

func TestAModelOverItsCapIsToldWhatWouldFit(t *testing.T) {
	p := pipetest.New(t, spreadable+"optimizer: adam\nmodel: ["+strings.Repeat("{dense: 512}, {dense: 256}, ", 8)+"{dense: 5}]")
	limit := fmt.Sprint("device.memory_limit=", p.Explain().DeviceBytes/2)
	_, err := p.Compile(limit).Run(t.Context(), pipeline.RunOptions{Out: t.TempDir()})
	pipetest.WantError(t, err, "try device.mesh.shards: 3, with which it would fit")
	if e := p.Explain(limit, "device.mesh.replicas=8"); e.Fits || !strings.Contains(fmt.Sprint(e.Advice), "it would fit with device.partition: ") {
		t.Errorf("the advice is %q", e.Advice)
	}
	if r := p.Run(limit, "device.mesh.shards=3", "train.epochs=1"); r.Status != "completed" {
		t.Errorf("the run is %s", r.Status)
	}
}

func TestAnAutomaticLayoutNeedsTwoSumsForEachBlockAndDirection(t *testing.T) {
	p := pipetest.New(t, smallTransformer)
	e := p.Explain(tokens, "device.mesh.shards=2")
	sums := map[bool]int{}
	for _, op := range e.Ops {
		if strings.HasPrefix(op.Layer, "transformer") && op.Implementation == "exchange" {
			sums[op.Backward]++
		}
	}
	split := func(suffix string) []string {
		return e.Tensors[slices.IndexFunc(e.Tensors, func(t pipeline.TensorPlan) bool { return strings.HasSuffix(t.Name, suffix) })].Layout
	}
	// The embedding's own sum comes due in the first block.
	if sums[false] > 5 || sums[true] > 4 || split("query.kernel")[1] != "shards" || split("down.kernel")[0] != "shards" || e.BytesExchanged == 0 {
		t.Errorf("the blocks make %v exchanges, with the layouts %+v", sums, e.Tensors)
	}
	if difference, err := p.Compile(tokens, everything).Verify(t.Context()); err != nil || difference == 0 || difference > 1e-3 {
		t.Errorf("the mesh differs from one device by %v, %v", difference, err)
	}
}

func TestALayoutThatCannotWorkIsRefused(t *testing.T) {
	p := pipetest.New(t, spreadable+"optimizer: sgd\nmodel: [{dense: {name: head, units: 5}}]")
	for device, want := range map[string]string{
		"{mesh: {shards: 2}, layout: {head.kernal: [whole, shards]}}":  `did you mean "head.kernel"`,
		"{mesh: {shards: 2}, layout: {head.*: [whole, shards]}}":       "head.bias is [5], so its layout needs 1",
		"{mesh: {shards: 2}, layout: {head.kernel: [shards, shards]}}": "only one axis",
		"{mesh: {shards: 2}, layout: {head.bias: [split]}}":            "shards",
		"{mesh: {shards: 6}, layout: {head.bias: [shards]}}":           "too short for 6 shards",
		"{mesh: {shards: 6}}": "wide enough for 6 shards",
	} {
		_, err := pipeline.Validate(p.Path("spec.yaml"), pipeline.Options{Set: []string{"device=" + device}})
		pipetest.WantError(t, err, want)
	}
}
