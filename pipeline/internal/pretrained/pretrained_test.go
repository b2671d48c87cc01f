package pretrained_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/pretrained"
)

func TestEachFamilyPredictsAndLearnsAsItsLibraryDoes(t *testing.T) {
	for _, m := range tinyModels(t) {
		t.Run(m.Name, func(t *testing.T) {
			p := m.project(t)
			first := p.Run(untrained...)
			if wantOutputs(first, m.Before, 5e-5); len(first.Warnings) > 0 {
				t.Errorf("the run warns: %v", first.Warnings)
			}
			wantOutputs(p.Run(), m.After, 2e-4)
		})
	}
}

func TestStagesRecomputingAndHalfPrecisionKeepTheResult(t *testing.T) {
	for _, name := range []string{"Dinov2ForImageClassification", "RobertaForMaskedLM", "LlamaModel"} {
		t.Run(name, func(t *testing.T) {
			m := tinyModel(t, name)
			p := m.project(t)
			wantOutputs(p.Run("device.mesh.stages=3", "device.recompute=true"), m.After, 2e-4)
			wantOutputs(p.Run("device.precision=float16"), m.After, 2e-2)
		})
	}
}

// shard replaces a model's file with two, of the given type.
func shard(p pipetest.Project, m *tiny, dtype tensor.DType) {
	shards, index := map[string][]safetensors.Named{}, map[string]string{}
	for i, t := range m.tensors() {
		name := []string{"a.safetensors", "b.safetensors"}[i%2]
		t.Tensor, index[t.Name] = t.As(dtype), name
		shards[name] = append(shards[name], t)
	}
	for name, tensors := range shards {
		saveTensors(p, name, tensors)
	}
	p.Check(folder.WriteJSON(p.Path("model", "model.safetensors.index.json"), map[string]any{"weight_map": index}))
	p.Check(os.Remove(p.Path("model", "model.safetensors")))
}

func TestShardsOfEachFloatingPointType(t *testing.T) {
	m := tinyModel(t, "GPT2LMHeadModel")
	for dtype, tolerance := range map[tensor.DType]float64{tensor.Float32: 5e-5, tensor.Float16: 5e-3, tensor.BFloat16: 5e-2} {
		p := m.project(t)
		shard(p, m, dtype)
		wantOutputs(p.Run(untrained...), m.Before, tolerance)
	}
}

func TestPyTorchsOwnFormat(t *testing.T) {
	m := tinyModel(t, "GPT2LMHeadModel")
	p := m.project(t)
	p.Check(os.Remove(p.Path("model", "model.safetensors")))
	p.Check(folder.WriteBytes(p.Path("model", "pytorch_model.bin"), []byte(pipetest.At(t, "testdata").Read("gpt2.bin"))))
	wantOutputs(p.Run(untrained...), m.Before, 5e-5)
}

func TestDropoutFollowsTheConfiguration(t *testing.T) {
	for name, keys := range map[string][]string{
		"BertForSequenceClassification":  {"hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout"},
		"DistilBertForQuestionAnswering": {"dropout", "attention_dropout", "qa_dropout"},
		"GPT2LMHeadModel":                {"embd_pdrop", "attn_pdrop", "resid_pdrop"},
		"Dinov2ForImageClassification":   {"drop_path_rate"},
	} {
		plain := tinyModel(t, name).project(t).Run().Metric("loss")
		for _, key := range keys {
			m := tinyModel(t, name)
			m.Config[key] = 0.5
			r := m.project(t).Run("optimizer.sgd=0")
			if wantOutputs(r, m.Before, 5e-5); r.Metric("loss") == plain {
				t.Errorf("%s of %s does not change the training loss", key, name)
			}
		}
	}
}

func TestAFrozenModelKeepsItsWeightsAndHasNoGradientsOrOptimizerState(t *testing.T) {
	m := tinyModel(t, "resnet18")
	p := m.project(t)
	set := []string{"model.layers=[{pretrained: {from: '" + p.Path("model") + "', name: body, trainable: false}}, {dense: 2}]", "optimizer=adam"}
	weights := p.Run(set...).Weights()
	for ours, theirs := range map[string]string{"body.stem.bn1.gamma": "bn1.weight", "body.layer4.0.bn2.moving_variance": "layer4.0.bn2.running_var"} {
		if !slices.Equal(weights[ours], values(theirs, m.Shapes[theirs]).Float32s()) {
			t.Errorf("%s has changed", ours)
		}
	}
	// Adam has two slots for each of the head's two tensors, and the accumulated step a gradient for each.
	memory := p.Explain(append(set, "train.accumulate=2")...).Memory[0]
	if most := 20 * tensor.Alignment; memory.Optimizer > most || memory.Weights < 2*most {
		t.Errorf("the plan has %+v", memory)
	}
}

func TestUnimplementedSettingsAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ model, settings, want string }{
		{"BertForMaskedLM", `{"model_type": "t5"}`, `the model_type "t5" is not implemented; pipe builds timm's ResNets, and transformers' bert,`},
		{"BertForMaskedLM", `{"model_type": null}`, "names neither a model_type nor an architecture"},
		{"BertForMaskedLM", `{"position_embedding_type": "relative_key"}`, `position_embedding_type is "relative_key", which is not implemented; use a model that has absolute`},
		{"BertForMaskedLM", `{"hidden_act": "mish"}`, `hidden_act is "mish", which is not implemented`},
		{"BertForMaskedLM", `{"is_decoder": true}`, "is_decoder is true, which is not implemented"},
		{"BertForMaskedLM", `{"pruned_heads": {"0": [1]}}`, "pruning is not implemented"},
		{"BertForMaskedLM", `{"hidden_size": "wide"}`, `hidden_size is "wide", which is not a whole number`},
		{"BertForMaskedLM", `{"num_attention_heads": 3}`, "num_attention_heads is 3, but must divide the width, 8"},
		{"BertForMaskedLM", `{"architectures": ["BertModel"]}`, "saved without a head, so it has no logits; use output: pooled"},
		{"BertForMaskedLM", `{"architectures": ["BertForMultipleChoice"]}`, "the head of BertForMultipleChoice is not implemented"},
		{"GPT2LMHeadModel", `{"scale_attn_by_inverse_layer_idx": true}`, "scale_attn_by_inverse_layer_idx is true, which is not implemented"},
		{"LlamaModel", `{"rope_parameters": {"rope_type": "yarn"}}`, `rope_parameters.rope_type is "yarn", which is not implemented`},
		{"LlamaModel", `{"rope_parameters": null, "rope_scaling": {"type": "dynamic"}}`, `rope_scaling.type is "dynamic"`},
		{"LlamaModel", `{"rope_parameters": {"rope_type": "linear"}}`, "rope_parameters.factor is not set, but must be above 0"},
		{"LlamaModel", `{"sliding_window": 4}`, "settings that are not implemented: sliding_window; if they change nothing that the model computes, add ignore: [sliding_window]"},
		{"LlamaModel", `{"quantization_config": {"bits": 4}}`, "quantized weights are not implemented"},
		{"LlamaModel", `{"auto_map": {"AutoModel": "own.Model"}}`, "Python code of its own"},
		{"resnet18", `{"architecture": "resnetblur18"}`, `timm's architecture "resnetblur18" is not implemented`},
		{"resnet18", `{"global_pool": "max"}`, `global_pool is "max", which is not implemented`},
		{"resnet18", `{"model_args": {"output_stride": 8}}`, "model_args.output_stride is 8, which is not implemented"},
		{"resnet18", `{"model_args": {"aa_layer": "blur"}}`, "not implemented: model_args.aa_layer"},
	} {
		m := tinyModel(t, c.model)
		if err := json.Unmarshal([]byte(c.settings), &m.Config); err != nil {
			t.Fatal(err)
		}
		_, err := pipeline.Compile(m.project(t).Path("spec.yaml"), pipeline.Options{})
		pipetest.WantError(t, err, c.want)
	}
}

func TestAnUnknownSettingCanBeIgnored(t *testing.T) {
	m := tinyModel(t, "LlamaModel")
	m.Config["trained_by"] = "someone"
	wantOutputs(m.project(t).Run(append(untrained, "model.layers.0.pretrained.ignore=trained_by")...), m.Before, 5e-5)
}

func TestDamagedFilesAndUnfitInputsSayWhatToDo(t *testing.T) {
	type change func(pipetest.Project, *tiny)
	without := func(name string) change {
		return func(p pipetest.Project, m *tiny) {
			delete(m.Shapes, name)
			saveTensors(p, "model.safetensors", m.tensors())
		}
	}
	remove := func(name string) change {
		return func(p pipetest.Project, _ *tiny) { p.Check(os.Remove(p.Path("model", name))) }
	}
	input := func(shape ...int) change {
		return func(p pipetest.Project, _ *tiny) { p.Array("x", tensor.New(tensor.Float32, shape...)) }
	}
	for _, c := range []struct {
		model  string
		change change
		want   string
	}{
		{"LlamaModel", without("layers.0.mlp.up_proj.bias"), "body.0.up: the model's files have no tensor layers.0.mlp.up_proj.bias;"},
		{"BertForSequenceClassification", without("classifier.weight"), "have no tensor classifier.weight;"},
		{"resnet18", without("layer2.0.downsample.0.weight"), "have no tensor layer2.0.downsample.0.weight;"},
		{"resnet18", without("layer2.1.conv1.weight"), "have no tensor layer2.1.conv1.weight;"},
		{"LlamaModel", func(p pipetest.Project, m *tiny) {
			m.Config["intermediate_size"] = 5
			p.Check(folder.WriteJSON(p.Path("model", "config.json"), m.Config))
		}, "the tensor layers.0.mlp.gate_proj.weight has shape [6, 8], but config.json makes it [5, 8]; use the config.json that was saved with these weights"},
		{"LlamaModel", func(p pipetest.Project, m *tiny) { shard(p, m, tensor.Int8) }, "quantized weights are not implemented"},
		{"LlamaModel", func(p pipetest.Project, m *tiny) {
			shard(p, m, tensor.Float32)
			remove("b.safetensors")(p, m)
		}, "the shard b.safetensors is missing"},
		{"LlamaModel", func(p pipetest.Project, _ *tiny) { p.Check(os.Truncate(p.Path("model", "model.safetensors"), 3000)) }, "download it again"},
		{"LlamaModel", remove("model.safetensors"), "has no model.safetensors or pytorch_model.bin, whole or in shards"},
		{"LlamaModel", remove("config.json"), "name a folder that save_pretrained wrote"},
		{"LlamaModel", input(3, 9), "the sequence has 9 tokens, but the model has only 8 positions; lower the field's max_length"},
		{"RobertaForMaskedLM", input(3, 7), "the sequence has 7 tokens, but the model has only 6 positions"},
		{"LlamaModel", input(3, 5), "the mask present is [6], but the sequence has 5 positions"},
		{"ViTModel", input(3, 12, 8, 3), "has positions only for images of 8×12, but gets 12×8; add the op preprocess"},
		{"ResNetModel", input(3, 8, 8, 1), "takes images of 3 channels, but gets [8, 8, 1]; set channels: 3"},
		{"ResNetModel", input(3, 3, 8, 8), "add the op transpose: [1, 2, 0]"},
	} {
		m := tinyModel(t, c.model)
		p := m.project(t)
		c.change(p, m)
		_, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{})
		pipetest.WantError(t, err, c.want)
	}
}

func TestTensorsThatTheConfigurationLeavesOutGetAWarning(t *testing.T) {
	m := tinyModel(t, "BertForSequenceClassification")
	m.Config["num_hidden_layers"] = 1
	warnings := m.project(t).Compile().Warnings()
	if len(warnings) != 1 || warnings[0].Name != warning.UnusedWeights || !strings.Contains(warnings[0].Message, "bert.encoder.layer.1.") {
		t.Errorf("the warnings are %v", warnings)
	}
}

// A configuration is refused, or else it describes a model whose sizes can all be built.
func FuzzDescribe(f *testing.F) {
	shapes := map[string]tensor.Shape{}
	for _, m := range tinyModels(f) {
		text, _ := json.Marshal(m.Config)
		f.Add(text)
		maps.Copy(shapes, m.Shapes)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := pretrained.Describe(&pretrained.Manifest{Config: text, Shapes: shapes}, nil)
		if err != nil {
			return
		}
		var sizes []int
		if r := m.ResNet; r != nil {
			for _, block := range r.Blocks {
				for _, conv := range slices.Concat(r.Stem, block.Path) {
					sizes = append(sizes, r.Channels, conv.Filters, conv.Kernel, conv.Stride, conv.Groups)
				}
			}
		} else {
			b := m.Transformer
			if sizes = []int{b.Width, b.Depth, b.Heads, b.KeyHeads, b.HeadSize, b.MLP}; b.Tokens != nil {
				sizes = append(sizes, b.Tokens.Vocabulary-b.Tokens.Padding, b.Tokens.Longest)
			} else {
				sizes = append(sizes, b.Patches.Channels, b.Patches.Image[0]/b.Patches.Size[0], b.Patches.Image[1]/b.Patches.Size[1])
			}
		}
		if slices.Min(sizes) < 1 {
			t.Errorf("it has the sizes %v", sizes)
		}
	})
}
