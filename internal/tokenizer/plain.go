package tokenizer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"unicode/utf8"
)

// Bytes returns the tokenizer whose ids are the text's bytes. It accepts any bytes, UTF-8 or not.
func Bytes() *Tokenizer {
	return &Tokenizer{scheme: byteScheme{}, size: 256, digest: sha256.Sum256([]byte("bytes"))}
}

// IsBytes reports whether the tokenizer came from Bytes.
func (t *Tokenizer) IsBytes() bool {
	_, ok := t.scheme.(byteScheme)
	return ok
}

type byteScheme struct{}

func (byteScheme) encode(ids []int32, text string) ([]int32, error) {
	for i := range len(text) {
		ids = append(ids, int32(text[i]))
	}
	return ids, nil
}

func (byteScheme) appendText(text []byte, id int32, _ bool) []byte {
	if id < 0 || id > 255 {
		return text
	}
	return append(text, byte(id))
}

func (byteScheme) canCut(_, _ rune) bool { return true }

// Characters returns the tokenizer that numbers these characters, in the order given.
func Characters(characters string) (*Tokenizer, error) {
	if characters == "" {
		return nil, errors.New("there are no characters")
	}
	s := &characterScheme{characters: []rune(characters)}
	for id, r := range s.characters {
		if missing := int(r) + 1 - len(s.numbers); missing > 0 {
			s.numbers = append(s.numbers, make([]int32, missing)...)
		}
		if s.numbers[r] != 0 {
			return nil, fmt.Errorf("the character %q is listed twice", r)
		}
		s.numbers[r] = int32(id) + 1
	}
	return &Tokenizer{scheme: s, size: len(s.characters), digest: sha256.Sum256([]byte("characters " + characters))}, nil
}

// Characters gives what the function Characters was given, or "" for any other tokenizer.
func (t *Tokenizer) Characters() string {
	if s, ok := t.scheme.(*characterScheme); ok {
		return string(s.characters)
	}
	return ""
}

type characterScheme struct {
	characters []rune
	numbers    []int32 // by code point: the id plus 1, or 0
}

func (s *characterScheme) encode(ids []int32, text string) ([]int32, error) {
	for at, r := range text {
		if int(r) >= len(s.numbers) || s.numbers[r] == 0 {
			return ids, &TextError{Offset: at, Character: r}
		}
		ids = append(ids, s.numbers[r]-1)
	}
	return ids, nil
}

func (s *characterScheme) appendText(text []byte, id int32, _ bool) []byte {
	if id < 0 || int(id) >= len(s.characters) {
		return text
	}
	return utf8.AppendRune(text, s.characters[id])
}

func (*characterScheme) canCut(_, _ rune) bool { return true }

// LastCharacter is the LastCut of any characters: the place where the last one starts, which may not be whole.
func LastCharacter(start []byte) int {
	at := max(len(start)-1, 0)
	for at > max(len(start)-utf8.UTFMax, 0) && !utf8.RuneStart(start[at]) {
		at--
	}
	return at
}

// CharacterSet collects the characters of texts. The zero value is empty.
type CharacterSet struct{ seen []bool }

// Add notes a text's characters. Its error is a *TextError.
func (s *CharacterSet) Add(text string) error {
	if !utf8.ValidString(text) {
		return invalidText(text)
	}
	for _, r := range text {
		if missing := int(r) + 1 - len(s.seen); missing > 0 {
			s.seen = append(s.seen, make([]bool, missing)...)
		}
		s.seen[r] = true
	}
	return nil
}

// String lists the characters in the order of their code points.
func (s *CharacterSet) String() string {
	var characters []rune
	for r, seen := range s.seen {
		if seen {
			characters = append(characters, rune(r))
		}
	}
	return string(characters)
}
