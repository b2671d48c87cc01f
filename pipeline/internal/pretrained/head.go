package pretrained

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Step is one layer of a head.
type Step struct {
	Kind StepKind
	Name string

	Units      int     // of a Dense
	Bias       bool    // of a Dense or a Tied
	Activation string  // of a Dense
	Rate       float64 // of a Dropout
}

// StepKind says what a Step computes.
type StepKind int

// The kinds of step.
const (
	Pool         StepKind = iota // the model's pooled output
	ClassAndMean                 // the class token's features, joined with the mean of the patches'
	Dense
	Tied // a Dense whose kernel is the table of tokens
	Norm // like those of the body
	Dropout
)

// Head gives the layers that turn the model's features into its logits.
func (m *Model) Head() ([]Step, error) {
	head, ok := m.heads[m.architecture]
	switch {
	case ok:
		return head, nil
	case m.architecture == "" || strings.HasSuffix(m.architecture, "Model"):
		return nil, errors.New("the model was saved without a head, so it has no logits; use output: pooled, and add a dense layer")
	}
	return nil, fmt.Errorf("the head of %s is not implemented, only those of %s; use output: features or pooled, and add a head of your own",
		m.architecture, strings.Join(slices.Sorted(maps.Keys(m.heads)), ", "))
}

var pool = Step{Kind: Pool, Name: "pool"}

func dropout(name string, rate float64) Step { return Step{Kind: Dropout, Name: name, Rate: rate} }

// dense is as wide as its stored kernel, which the names must already lead to. If that is missing, Find says so.
func (m *Model) dense(name, activation string) Step {
	return Step{Kind: Dense, Name: name, Units: m.rows(name + ".kernel"), Bias: true, Activation: activation}
}

// vocabularyHead gives a logit for each token, as the layer "decoder".
func vocabularyHead(tokens *Tokens, tied, bias bool) Step {
	if tied {
		return Step{Kind: Tied, Name: "decoder", Bias: bias}
	}
	return Step{Kind: Dense, Name: "decoder", Units: tokens.Vocabulary, Bias: bias}
}

func withoutBias(dense Step) Step {
	dense.Bias = false
	return dense
}
