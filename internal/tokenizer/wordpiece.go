package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// wordPiece is BERT's model. It takes the longest token that a word starts with, and goes on with the rest.
type wordPiece struct {
	starts, continuations vocabulary // the latter without their prefix
	longest               int        // the bytes of the longest token
	unknown               int32
	maxCharacters         int
}

func parseWordPiece(c component) (model, vocabulary, error) {
	o := struct {
		Vocabulary    vocabulary `json:"vocab"`
		Unknown       string     `json:"unk_token"`
		Prefix        string     `json:"continuing_subword_prefix"`
		MaxCharacters int        `json:"max_input_chars_per_word"`
	}{Unknown: "[UNK]", Prefix: "##", MaxCharacters: 100}
	if err := c.decode(&o); err != nil {
		return nil, nil, err
	}
	unknown, ok := o.Vocabulary[o.Unknown]
	if !ok {
		return nil, nil, fmt.Errorf("the unk_token %q is not in the vocabulary", o.Unknown)
	}
	m := &wordPiece{starts: o.Vocabulary, continuations: vocabulary{}, unknown: unknown, maxCharacters: o.MaxCharacters}
	for token, id := range o.Vocabulary {
		m.longest = max(m.longest, len(token))
		if rest, ok := strings.CutPrefix(token, o.Prefix); ok {
			m.continuations[rest] = id
		}
	}
	return m, o.Vocabulary, nil
}

// encode gives one unknown token for the whole word if any part of it has none.
func (m *wordPiece) encode(ids []int32, word string, _ *scratch) []int32 {
	if utf8.RuneCountInString(word) > m.maxCharacters {
		return append(ids, m.unknown)
	}
	start := len(ids)
	for tokens := m.starts; word != ""; tokens = m.continuations {
		id, length := tokens.longestPrefix(word[:min(len(word), m.longest)])
		if length == 0 {
			return append(ids[:start], m.unknown)
		}
		ids, word = append(ids, id), word[length:]
	}
	return ids
}

// longestPrefix finds the longest token that a text starts with. Its length is 0 if there is none.
func (v vocabulary) longestPrefix(text string) (id int32, length int) {
	for length = len(text); length > 0; length-- {
		if id, ok := v[text[:length]]; ok {
			return id, length
		}
	}
	return 0, 0
}
