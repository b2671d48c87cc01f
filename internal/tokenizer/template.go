package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
)

// template is what a post-processor does to the ids of one text: it puts special tokens around them.
type template struct{ before, after []int32 }

// parseTemplates gives a template for each post-processor that adds tokens.
func parseTemplates(c component) ([]template, error) {
	switch c.Type {
	case none:
		return nil, nil
	case "Sequence":
		var o struct {
			Processors []component `json:"processors"`
		}
		if err := c.decode(&o); err != nil {
			return nil, err
		}
		return parseEach(o.Processors, parseTemplates)
	case "ByteLevel": // It changes only the tokens' offsets.
		return nil, c.decode(new(byteLevelOptions))
	case "BertProcessing", "RobertaProcessing":
		return parseFirstAndLast(c)
	case "TemplateProcessing":
		return parseTemplate(c)
	}
	return nil, c.refuse("TemplateProcessing, BertProcessing, RobertaProcessing, ByteLevel and Sequence")
}

func parseFirstAndLast(c component) ([]template, error) {
	var first, last int32 = noToken, noToken
	o := struct {
		First       [2]any `json:"cls"` // the token and its id
		Last        [2]any `json:"sep"`
		TrimOffsets bool   `json:"trim_offsets"`
		PrefixSpace bool   `json:"add_prefix_space"` // Here it too is only about offsets.
	}{First: [2]any{nil, &first}, Last: [2]any{nil, &last}}
	err := c.decode(&o)
	return []template{{before: []int32{first}, after: []int32{last}}}, err
}

func parseTemplate(c component) ([]template, error) {
	type piece struct {
		ID   string `json:"id"`
		Type int    `json:"type_id"`
	}
	var o struct {
		Single   []struct{ SpecialToken, Sequence *piece } `json:"single"`
		Pair     json.RawMessage                           `json:"pair"` // Texts are never encoded in pairs.
		Specials map[string]struct {
			ID     string   `json:"id"`
			IDs    []int32  `json:"ids"`
			Tokens []string `json:"tokens"`
		} `json:"special_tokens"`
	}
	if err := c.decode(&o); err != nil {
		return nil, err
	}
	var t template
	side, texts := &t.before, 0
	for _, p := range o.Single {
		if p.SpecialToken == nil {
			side, texts = &t.after, texts+1
			continue
		}
		special, ok := o.Specials[p.SpecialToken.ID]
		if !ok {
			return nil, fmt.Errorf("the template's token %q is not in its special_tokens", p.SpecialToken.ID)
		}
		*side = append(*side, special.IDs...)
	}
	if texts != 1 {
		return nil, errors.New("a template that does not hold the text exactly once is not implemented")
	}
	return []template{t}, nil
}
