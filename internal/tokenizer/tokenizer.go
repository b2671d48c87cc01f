// Package tokenizer turns text into token ids and back. A token is a byte, a character, or what a tokenizer.json of
// Hugging Face's tokenizers library says, with WordPiece or byte-level BPE. The ids are exactly that library's, and any
// part of such a file that is not implemented is refused by name.
//
// With a tokenizer.json, text passes these steps, each in a file of its own: added tokens are cut out, the rest is
// normalized and split into words, the model cuts each word into tokens, and special tokens are put around them all.
package tokenizer

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Tokenizer is safe for any number of goroutines.
type Tokenizer struct {
	scheme scheme
	size   int
	digest [sha256.Size]byte

	template   template
	truncation truncation
	pad        []int32 // none or one
	endOfText  []int32
	ownPadding string
	file       []byte // the tokenizer.json, if there is one
}

// scheme is one kind of tokenizer.
type scheme interface {
	// encode is given valid UTF-8, unless the tokens are bytes.
	encode(ids []int32, text string) ([]int32, error)
	// appendText appends a token's bytes, or nothing if no token has the id.
	appendText(text []byte, id int32, first bool) []byte
	// canCut reports whether any text in which a is followed by b has the ids of its two parts, one after the other.
	canCut(a, b rune) bool
}

// Size is the size of the vocabulary: one more than the greatest id.
func (t *Tokenizer) Size() int { return t.size }

// Digest is the same for two tokenizers that were made from the same characters or the same tokenizer.json.
func (t *Tokenizer) Digest() [sha256.Size]byte { return t.digest }

// Pad gives the id that fills a short sequence, if the tokenizer's files name one.
func (t *Tokenizer) Pad() (id int32, ok bool) {
	if len(t.pad) == 0 {
		return 0, false
	}
	return t.pad[0], true
}

// EndOfText lists the ids that end a text, if the tokenizer's files name any.
func (t *Tokenizer) EndOfText() []int32 { return slices.Clone(t.endOfText) }

// OwnPadding describes the padding that a tokenizer.json asks for, if padding a batch at its end does not give that.
// No method pads, so a caller should tell its user.
func (t *Tokenizer) OwnPadding() string { return t.ownPadding }

// Specials is the number of special tokens that EncodeSequence adds.
func (t *Tokenizer) Specials() int { return len(t.template.before) + len(t.template.after) }

// Template gives the special tokens that EncodeSequence puts before a text, and after it.
func (t *Tokenizer) Template() (before, after []int32) {
	return slices.Clone(t.template.before), slices.Clone(t.template.after)
}

// Encode appends the ids of a whole text, and adds no special tokens. Its error is a *TextError.
func (t *Tokenizer) Encode(ids []int32, text string) ([]int32, error) {
	if !t.IsBytes() && !utf8.ValidString(text) {
		return ids, invalidText(text)
	}
	return t.scheme.encode(ids, text)
}

// EncodeSequence appends the ids of a text with its special tokens, such as [CLS] and [SEP]. It cuts the text's own
// tokens so that there are at most maxLength in all. With 0, the limit is that of the tokenizer.json, if it has one.
func (t *Tokenizer) EncodeSequence(ids []int32, text string, maxLength int) ([]int32, error) {
	ids = append(ids, t.template.before...)
	start := len(ids)
	ids, err := t.Encode(ids, text)
	if err != nil {
		return ids, err
	}
	if maxLength == 0 {
		maxLength = t.truncation.MaxLength
	}
	if extra := len(ids) - start - max(maxLength-t.Specials(), 0); maxLength > 0 && extra > 0 {
		if t.truncation.Direction == "Left" {
			copy(ids[start:], ids[start+extra:])
		}
		ids = ids[:len(ids)-extra]
	}
	return append(ids, t.template.after...), nil
}

// LastCut finds the last place at which the start of a longer text can be cut, so that the two parts can be encoded
// apart and still give the ids of the whole. It is 0 if there is none. The bytes may end within a character.
func (t *Tokenizer) LastCut(start []byte) int {
	if t.IsBytes() {
		return len(start)
	}
	for at := len(start) - 1; at > 0; at-- {
		if utf8.RuneStart(start[at]) && utf8.FullRune(start[at:]) {
			a, _ := utf8.DecodeLastRune(start[:at])
			if b, _ := utf8.DecodeRune(start[at:]); t.scheme.canCut(a, b) {
				return at
			}
		}
	}
	return 0
}

// TextError is a place in a text that cannot be encoded.
type TextError struct {
	Offset    int  // in bytes
	Invalid   bool // whether the bytes there are not UTF-8; otherwise the tokenizer lacks the Character
	Character rune
}

func (e *TextError) Error() string {
	if e.Invalid {
		return "the text is not valid UTF-8"
	}
	return fmt.Sprintf("the character %q (%U) is not among the tokenizer's characters", e.Character, e.Character)
}

// invalidText finds the first fault of a text that is not valid UTF-8.
func invalidText(text string) *TextError {
	at := 0
	for {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == utf8.RuneError && size <= 1 {
			return &TextError{Offset: at, Invalid: true}
		}
		at += size
	}
}
