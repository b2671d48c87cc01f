package tokenizer

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// file is a tokenizer.json.
type file struct {
	Version       string       `json:"version"`
	Truncation    truncation   `json:"truncation"`
	Padding       *padding     `json:"padding"`
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    component    `json:"normalizer"`
	PreTokenizer  component    `json:"pre_tokenizer"`
	Model         component    `json:"model"`
	PostProcessor component    `json:"post_processor"`
	Decoder       component    `json:"decoder"`
}

type truncation struct {
	MaxLength int    `json:"max_length"`
	Direction string `json:"direction"`
	Strategy  string `json:"strategy"` // It chooses between the texts of a pair.
	Stride    int    `json:"stride"`   // It is about the tokens that were cut off.
}

type padding struct {
	Strategy  any    `json:"strategy"`
	Direction string `json:"direction"`
	Multiple  int    `json:"pad_to_multiple_of"`
	ID        int32  `json:"pad_id"`
	Type      int    `json:"pad_type_id"`
	Token     string `json:"pad_token"`
}

// vocabulary gives each token's id.
type vocabulary map[string]int32

func (v vocabulary) id(token string) int32 {
	if id, ok := v[token]; ok {
		return id
	}
	return noToken
}

// Parse reads the contents of a tokenizer.json, which it keeps.
func Parse(data []byte) (*Tokenizer, error) {
	t, _, err := parse(data)
	return t, err
}

// parse also gives the vocabulary, with the added tokens.
func parse(data []byte) (*Tokenizer, vocabulary, error) {
	f := file{Version: "1.0"}
	if err := decodeStrictly(data, &f); err != nil {
		return nil, nil, err
	}
	if f.Version != "1.0" {
		return nil, nil, fmt.Errorf("version %q is not implemented; only 1.0 is", f.Version)
	}
	s, v, err := f.scheme()
	if err != nil {
		return nil, nil, err
	}
	t := &Tokenizer{scheme: s, digest: sha256.Sum256(data), truncation: f.Truncation, file: data}
	switch templates, err := parseTemplates(f.PostProcessor); {
	case err != nil:
		return nil, nil, fmt.Errorf("post_processor: %w", err)
	case len(templates) > 1:
		return nil, nil, errors.New("post_processor: a Sequence of several that add tokens is not implemented")
	case len(templates) == 1:
		t.template = templates[0]
	}
	for id := range s.tokens {
		if t.size = max(t.size, int(id)+1); id < 0 || id == math.MaxInt32 {
			return nil, nil, fmt.Errorf("model: the id %d is out of range", id)
		}
	}
	for _, id := range slices.Concat(t.template.before, t.template.after) {
		if !t.holds(id) {
			return nil, nil, fmt.Errorf("post_processor: the id %d is not in the vocabulary", id)
		}
	}
	if f.Truncation.Strategy == "OnlySecond" {
		return nil, nil, errors.New("truncation: the strategy OnlySecond is not implemented, since texts are not encoded in pairs")
	}
	if p := f.Padding; p != nil {
		if t.ownPadding = p.unusual(); t.holds(p.ID) {
			t.pad = []int32{p.ID}
		}
	}
	return t, v, nil
}

func (t *Tokenizer) holds(id int32) bool { return 0 <= id && int(id) < t.size }

// unusual describes how the padding differs from filling each batch at its end.
func (p *padding) unusual() string {
	fixed, isFixed := p.Strategy.(map[string]any)
	switch {
	case p.Direction == "Left":
		return "on the left"
	case isFixed:
		return fmt.Sprintf("to %v tokens", fixed["Fixed"])
	case p.Multiple > 1:
		return fmt.Sprintf("to a multiple of %d tokens", p.Multiple)
	}
	return ""
}

func (f *file) scheme() (s *subwordScheme, v vocabulary, err error) {
	s = new(subwordScheme)
	if s.model, v, err = parseModel(f.Model); err != nil {
		return nil, nil, fmt.Errorf("model: %w", err)
	}
	if s.normalizer, err = parseNormalizer(f.Normalizer); err != nil {
		return nil, nil, fmt.Errorf("normalizer: %w", err)
	}
	if s.splitters, err = parseSplitters(f.PreTokenizer); err != nil {
		return nil, nil, fmt.Errorf("pre_tokenizer: %w", err)
	}
	if s.write, err = parseDecoder(f.Decoder); err != nil {
		return nil, nil, fmt.Errorf("decoder: %w", err)
	}
	_, isBPE := s.model.(*bpe)
	switch at := slices.IndexFunc(s.splitters, func(s splitter) bool { return s.byteLevel }); {
	case isBPE && (at < 0 || at < len(s.splitters)-1):
		return nil, nil, errors.New("model: BPE is only implemented on bytes, with ByteLevel as the last pre_tokenizer")
	case !isBPE && at >= 0:
		return nil, nil, errors.New("pre_tokenizer: ByteLevel before WordPiece is not implemented")
	}
	v, err = s.addTokens(v, f.AddedTokens)
	return s, v, err
}

func parseModel(c component) (model, vocabulary, error) {
	_, hasMerges := c.settings["merges"]
	_, hasLimit := c.settings["max_input_chars_per_word"]
	_, hasUnknownID := c.settings["unk_id"]
	switch untyped := c.Type == none; { // Older files do not name the model's type.
	case c.Type == "BPE", untyped && hasMerges:
		return parseBPE(c)
	case c.Type == "WordPiece", untyped && hasLimit:
		return parseWordPiece(c)
	case c.settings == nil:
		return nil, nil, errors.New("there is none, so this is not a tokenizer.json")
	case untyped && hasUnknownID:
		c.Type = "Unigram"
	case untyped:
		c.Type = "WordLevel"
	}
	return nil, nil, c.refuse("WordPiece and BPE")
}

// addTokens numbers the added tokens as tokenizers does, whatever ids the file states: one that the model lacks gets
// the next free number. It returns the vocabulary with them.
func (s *subwordScheme) addTokens(own vocabulary, added []addedToken) (vocabulary, error) {
	all := make(vocabulary, len(own)+len(added))
	s.tokens = make(map[int32]string, len(own)+len(added))
	for token, id := range own {
		all[token], s.tokens[id] = id, token
	}
	listed := map[string]bool{}
	for _, token := range added {
		if token.ID = all.id(token.Content); token.ID == noToken {
			token.ID = int32(len(all))
			all[token.Content] = token.ID
		}
		content, tokens := token.Content, &s.rawTokens
		if token.Normalized {
			token.Content, tokens = s.normalizer.apply(content), &s.normalizedTokens
		}
		if token.Content == "" || listed[content] {
			return nil, fmt.Errorf("added_tokens: %q is empty or is listed twice", content)
		}
		tokens.add(token)
		listed[content], s.tokens[token.ID] = true, token.Content
	}
	return all, nil
}

// component is a part of the file whose type decides what settings it has.
type component struct {
	Type     string
	settings map[string]json.RawMessage
}

// none is the type of a component that is null or absent.
const none = ""

func (c *component) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &c.settings); err != nil {
		return err
	}
	name, typed := c.settings["type"]
	if _, isModel := c.settings["vocab"]; !typed && (c.settings == nil || isModel) {
		return nil
	}
	if json.Unmarshal(name, &c.Type) != nil || c.Type == none {
		return fmt.Errorf("the part %.60s has no type", strings.Join(strings.Fields(string(data)), " "))
	}
	delete(c.settings, "type")
	return nil
}

// decode fills a struct with the settings, and refuses any that the struct lacks.
func (c component) decode(options any) error {
	data, err := json.Marshal(c.settings)
	if err != nil {
		return err
	}
	return decodeStrictly(data, options)
}

func (c component) refuse(implemented string) error {
	return fmt.Errorf("%.60s is not implemented; only %s are", c.Type, implemented)
}

// parseEach joins what the members of a Sequence give.
func parseEach[S ~[]E, E any](members []component, parse func(component) (S, error)) (all S, err error) {
	for _, c := range members {
		some, err := parse(c)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		return nil
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok { // This error has no type of its own.
		return fmt.Errorf("the setting %s is not implemented", name)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q cannot hold a JSON %s", wrong.Field, wrong.Value)
	}
	return fmt.Errorf("the file is damaged, or is not a tokenizer.json: %w", err)
}
