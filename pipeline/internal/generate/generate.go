// Package generate continues a text with a language model, as transformers' generate does. It runs one token at a time
// and keeps attention's keys and values, if the model allows that, and otherwise reads the whole text again for each token.
package generate

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/usage"
)

// Options say what to generate.
type Options struct {
	Prompt string
	// Tokens is the most tokens to add. An end-of-text token stops the text sooner.
	Tokens int
	// Temperature divides the logits. With 0, each token is the likeliest.
	Temperature float64
	// TopK, unless it is 0, draws only from that many of the likeliest tokens.
	TopK int
	Seed int64
	// Stream, if set, gets the prompt and then the text as it is made, in whole characters.
	Stream io.Writer
}

// Check finds options that are wrong for any model.
func (o Options) Check() error {
	switch {
	case o.Tokens < 1:
		return usage.Errorf("the number of tokens must be at least 1, not %d", o.Tokens)
	case !(o.Temperature >= 0) || math.IsInf(o.Temperature, 0):
		return usage.Errorf("the temperature must be a number from 0 up, not %v", o.Temperature)
	case o.TopK < 0:
		return usage.Errorf("top-k must be at least 1, or 0 for all tokens, not %d", o.TopK)
	}
	return nil
}

// Text is what was generated.
type Text struct {
	Text   string  `json:"text"`   // the prompt and its continuation
	Tokens []int32 `json:"tokens"` // the new ones, with any end-of-text token
}

// Job is a language model with all that it needs to run.
type Job struct {
	Model     *Model
	Tokenizer *tokenizer.Tokenizer
	// Specials says that the model learned from texts with the tokenizer's special tokens around them. The prompt then
	// gets those that start a text, and the one that closes a text ends this one.
	Specials bool
	Device   device.Device
	// Load hands each of the model's weights to store.
	Load func(store func(*model.Weight, tensor.Tensor) error) error
	Log  hclog.Logger
}

// Run continues the prompt.
func (j Job) Run(ctx context.Context, o Options) (*Text, error) {
	start, ends := j.bounds()
	tokens, err := j.encode(start, ends, o.Prompt)
	if err != nil {
		return nil, err
	}
	longest := min(j.Model.context, len(tokens)+min(o.Tokens, j.Model.context))
	predictor, err := j.newPredictor(ctx, longest)
	if err != nil {
		return nil, err
	}
	if len(tokens) > j.Model.context {
		j.Log.Warn("the prompt is longer than the model's context, so only its end is read", "tokens", len(tokens), "context", j.Model.context)
	}

	var text strings.Builder
	out, decoder := io.Writer(&text), j.Tokenizer.NewDecoder()
	if o.Stream != nil {
		out = io.MultiWriter(out, o.Stream)
	}
	for _, token := range tokens[len(start):] {
		decoder.Next(token)
	}
	prompt, key, pending := len(tokens), random.Seed(o.Seed).Named("generate"), o.Prompt
	sampler := sampler{temperature: o.Temperature, topK: o.TopK, probabilities: j.Model.probabilities}
	for i := range o.Tokens {
		if _, err := io.WriteString(out, pending); err != nil {
			return nil, err
		}
		scores, err := predictor.next(ctx, tokens[max(len(tokens)-j.Model.context, 0):])
		if err != nil {
			return nil, err
		}
		token, err := sampler.draw(scores[:j.Model.vocabulary], key.Float64(i))
		if err != nil {
			return nil, err
		}
		if tokens, pending = append(tokens, token), ""; slices.Contains(ends, token) {
			break
		}
		pending = decoder.Next(token)
	}
	_, err = io.WriteString(out, pending+decoder.Flush())
	return &Text{Text: text.String(), Tokens: tokens[prompt:]}, err
}

// bounds gives the tokens that a text starts with, and those of which any ends it.
func (j Job) bounds() (start, ends []int32) {
	if j.Specials {
		start, ends = j.Tokenizer.Template()
	}
	return start, append(j.Tokenizer.EndOfText(), ends[:min(len(ends), 1)]...)
}

// encode appends the prompt's tokens to start. If there are none at all, the text starts after the end of another.
func (j Job) encode(start, ends []int32, prompt string) ([]int32, error) {
	tokens, err := j.Tokenizer.Encode(start, prompt)
	if wrong, ok := errors.AsType[*tokenizer.TextError](err); ok && !wrong.Invalid {
		return nil, usage.Errorf("the prompt has %q, which the training text does not, so it has no token; leave it out", wrong.Character)
	} else if err != nil {
		return nil, usage.Errorf("in the prompt, %w", err)
	}
	if len(tokens) == 0 && len(ends) > 0 {
		tokens = []int32{ends[0]}
	}
	if len(tokens) == 0 {
		return nil, usage.Errorf("the prompt has no tokens; give the start of a text with --prompt")
	}
	if largest := slices.Max(tokens); int(largest) >= j.Model.vocabulary {
		return nil, usage.Errorf("the prompt has token %d, but the model's vocabulary is only %d; use text like that which it was trained on", largest, j.Model.vocabulary)
	}
	return tokens, nil
}

// predictor gives the model's output for the last of some tokens. It holds until the next call.
type predictor interface {
	next(ctx context.Context, tokens []int32) ([]float32, error)
}

// newPredictor puts the model on the device, for texts of up to longest tokens.
func (j Job) newPredictor(ctx context.Context, longest int) (predictor, error) {
	r, err := newRunner(j.Device, j.Model, longest)
	if err != nil {
		return nil, err
	}
	if err := j.Load(r.store); err != nil {
		return nil, err
	}
	if j.Model.uncached == "" {
		return &cachedPredictor{runner: r, steps: map[int]*routine{}, fills: map[int]*routine{}}, nil
	}
	p, err := newWholePredictor(ctx, r)
	if err == nil {
		j.Log.Info("no keys and values can be kept, so each token takes a pass over the whole context", "layer", j.Model.uncached)
	}
	return p, err
}
