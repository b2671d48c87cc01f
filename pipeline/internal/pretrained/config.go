package pretrained

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const configFile = "config.json"

// The limits are far above any real model's sizes. They keep a damaged file from asking for endless work.
const (
	largestSize  = 1 << 24
	largestDepth = 512
)

// config is a JSON object of settings. It remembers which were read, so that finish can refuse the others. A method
// that finds a fault records it, and gives a harmless value.
type config struct {
	values map[string]json.RawMessage // a null counts as absent
	read   map[string]bool
	path   string // of an inner object, with a final dot
	inner  []*config
	err    error // the first fault
}

func parseConfig(text []byte) (*config, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(text, &values); err != nil {
		return nil, fmt.Errorf("%s is not a JSON object (%w); copy or download it again", configFile, err)
	}
	return newConfig("", values), nil
}

func newConfig(path string, values map[string]json.RawMessage) *config {
	maps.DeleteFunc(values, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return &config{values: values, read: map[string]bool{}, path: path}
}

func (c *config) has(key string) bool { return c.values[key] != nil }

// refuse records a fault of a setting. The message goes on from "SETTING is VALUE".
func (c *config) refuse(key, format string, args ...any) {
	value := cmp.Or(strings.Join(strings.Fields(string(c.values[key])), " "), "not set")
	c.err = cmp.Or(c.err, fmt.Errorf("in %s, %s%s is %.80s, %s", configFile, c.path, key, value, fmt.Sprintf(format, args...)))
}

// setting gives the value of a key, or else its default.
func setting[T any](c *config, key string, otherwise T) T {
	c.read[key] = true
	if !c.has(key) {
		return otherwise
	}
	var value T
	if err := json.Unmarshal(c.values[key], &value); err != nil {
		c.refuse(key, "which is not %s", nouns[reflect.TypeFor[T]().Kind()])
		return otherwise
	}
	return value
}

var nouns = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.String: "a text",
	reflect.Slice: "a list of the right kind", reflect.Map: "an object",
}

// object gives the settings inside a key, which may be absent.
func (c *config) object(key string) *config {
	inner := newConfig(c.path+key+".", setting(c, key, map[string]json.RawMessage{}))
	c.inner = append(c.inner, inner)
	return inner
}

func (c *config) whole(key string, otherwise, least, most int) int {
	n := setting(c, key, otherwise)
	if n < least || n > most {
		c.refuse(key, "but must be from %d to %d", least, most)
		return least
	}
	return n
}

func (c *config) size(key string, otherwise int) int { return c.whole(key, otherwise, 1, largestSize) }
func (c *config) depth(key string, otherwise int) int {
	return c.whole(key, otherwise, 1, largestDepth)
}

// sizes reads a list of at most eight, each of which is at most a limit.
func (c *config) sizes(key string, most int, otherwise ...int) []int {
	list := setting(c, key, otherwise)
	if len(list) == 0 || len(list) > 8 || slices.Min(list) < 1 || slices.Max(list) > most {
		c.refuse(key, "but must list up to 8 numbers from 1 to %d", most)
		return otherwise
	}
	return list
}

// size2D reads a height and a width, or one number for both.
func (c *config) size2D(key string, otherwise int) [2]int {
	if !strings.HasPrefix(string(c.values[key]), "[") {
		n := c.size(key, otherwise)
		return [2]int{n, n}
	}
	if list := c.sizes(key, largestSize, otherwise, otherwise); len(list) == 2 {
		return [2]int(list)
	}
	c.refuse(key, "but must be a height and a width")
	return [2]int{otherwise, otherwise}
}

func (c *config) positive(key string, otherwise float64) float64 {
	x := setting(c, key, otherwise)
	if x <= 0 {
		c.refuse(key, "but must be above 0")
		return 1
	}
	return x
}

// rate reads a rate of dropout.
func (c *config) rate(key string, otherwise float64) float64 {
	x := setting(c, key, otherwise)
	if x < 0 || x >= 1 {
		c.refuse(key, "but must be at least 0, and below 1")
		return 0
	}
	return x
}

// oneOf reads a setting of which some values are implemented. The first is the default.
func oneOf[T comparable](c *config, key string, implemented ...T) T {
	value := setting(c, key, implemented[0])
	if !slices.Contains(implemented, value) {
		list := make([]string, len(implemented))
		for i, choice := range implemented {
			list[i] = fmt.Sprint(choice)
		}
		c.refuse(key, "which is not implemented; use a model that has %s", strings.Join(list, " or "))
		return implemented[0]
	}
	return value
}

// activations maps the names that transformers has for them to pipe's.
var activations = map[string]string{
	"gelu": "gelu", "gelu_python": "gelu", "gelu_new": "gelu_tanh", "gelu_fast": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh",
	"relu": "relu", "relu6": "relu6", "silu": "silu", "swish": "silu", "sigmoid": "sigmoid", "tanh": "tanh", "linear": "linear",
}

func (c *config) activation(key, otherwise string) string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(activations)), func(name string) bool { return name == otherwise })
	return activations[oneOf(c, key, append([]string{otherwise}, others...)...)]
}

// skip accepts settings that change nothing of what pipe computes.
func (c *config) skip(keys ...string) {
	for _, key := range keys {
		c.read[key] = true
	}
}

// incidental lists the settings of any model that only describe it, or say how to initialise it, call it or sample from it.
var incidental = strings.Fields(`
	id2label label2id num_labels problem_type finetuning_task task_specific_params tokenizer_class prefix model_name name_or_path
	initializer_range dtype torch_dtype use_bfloat16 torchscript tf_legacy_loss transformers.js_config attn_implementation
	use_cache output_past output_attentions output_hidden_states output_scores return_dict return_dict_in_generate
	gradient_checkpointing chunk_size_feed_forward out_features out_indices stage_names
	max_length min_length do_sample early_stopping num_beams num_beam_groups diversity_penalty temperature top_k top_p typical_p
	repetition_penalty length_penalty no_repeat_ngram_size encoder_no_repeat_ngram_size bad_words_ids num_return_sequences
	remove_invalid_values exponential_decay_length_penalty suppress_tokens begin_suppress_tokens`)

func isIncidental(key string) bool {
	endsWith := func(suffix string) bool { return strings.HasSuffix(key, suffix) }
	return slices.Contains(incidental, key) || strings.HasPrefix(key, "_") || slices.ContainsFunc([]string{"_version", "_token_id", "_token_ids"}, endsWith)
}

// finish gives the first fault. A setting that nothing has read is one, since it may change what the model computes.
func (c *config) finish(ignore []string) error {
	oneOf(c, "is_decoder", false)
	oneOf(c, "is_encoder_decoder", false)
	oneOf(c, "tie_encoder_decoder", false)
	oneOf(c, "add_cross_attention", false)
	if len(setting(c, "pruned_heads", map[string]any{})) > 0 {
		c.refuse("pruned_heads", "but pruning is not implemented; use the model that was pruned")
	}
	var unknown []string
	for _, object := range append([]*config{c}, c.inner...) {
		if object.err != nil {
			return object.err
		}
		for _, key := range slices.Sorted(maps.Keys(object.values)) {
			if !object.read[key] && !isIncidental(key) && !slices.Contains(ignore, object.path+key) {
				unknown = append(unknown, object.path+key)
			}
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("%s has settings that are not implemented: %.400s; if they change nothing that the model computes, add ignore: [%.400[2]s] to this layer",
			configFile, strings.Join(unknown, ", "))
	}
	return nil
}
