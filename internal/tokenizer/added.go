package tokenizer

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// addedToken is a token that is found in the text before that is split into words, such as [MASK].
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"` // It does not count inside a word.
	LeftStrip  bool   `json:"lstrip"`      // It swallows the white space before it.
	RightStrip bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"` // It is looked for once it and the text have been normalized.
	Special    bool   `json:"special"`
}

// addedTokens holds tokens by their first byte, the longest first.
type addedTokens [256][]addedToken

func (a *addedTokens) add(token addedToken) {
	list := &a[token.Content[0]]
	at, _ := slices.BinarySearchFunc(*list, token, func(x, y addedToken) int { return cmp.Compare(len(y.Content), len(x.Content)) })
	*list = slices.Insert(*list, at, token)
}

// find gives the leftmost token at or after an offset, and the longest of those. It is nil if there is none.
func (a *addedTokens) find(text string, from int) (token *addedToken, start int) {
	for start = from; start < len(text); start++ {
		list := a[text[start]]
		for i := range list {
			if strings.HasPrefix(text[start:], list[i].Content) {
				return &list[i], start
			}
		}
	}
	return nil, 0
}

// noToken is the id that split gives with the text after the last token.
const noToken = -1

// split yields the text before each token with that token's id, and then the rest.
func (a *addedTokens) split(text string) iter.Seq2[string, int32] {
	return func(yield func(string, int32) bool) {
		done := 0
		for token, start := a.find(text, 0); token != nil; token, start = a.find(text, start+len(token.Content)) {
			left, right := text[:start], text[start+len(token.Content):]
			if token.SingleWord && (wordPart.has(lastRune(left)) || wordPart.has(firstRune(right))) {
				continue
			}
			before := text[min(done, start):start]
			if token.LeftStrip {
				before = strings.TrimRightFunc(before, space.has)
			}
			if token.RightStrip {
				right = right[space.span(right):]
			}
			if !yield(before, token.ID) {
				return
			}
			done = len(text) - len(right)
		}
		yield(text[done:], noToken)
	}
}

// spans reports whether a token might take in both x and y, or look at one of them from the other's side.
func (a *addedTokens) spans(x, y rune) bool {
	pair := string([]rune{x, y})
	for _, list := range a {
		for _, token := range list {
			looksAround := token.SingleWord || token.LeftStrip || token.RightStrip
			if strings.Contains(token.Content, pair) || looksAround && (lastRune(token.Content) == x || firstRune(token.Content) == y) {
				return true
			}
		}
	}
	return false
}
