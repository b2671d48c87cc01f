package tokenizer

import (
	"strings"
	"sync"
)

// subwordScheme is what a tokenizer.json describes.
type subwordScheme struct {
	rawTokens        addedTokens
	normalizer       normalizer
	normalizedTokens addedTokens
	splitters        []splitter
	model            model

	tokens  map[int32]string
	write   tokenWriter
	workers sync.Pool // of *worker
}

// model cuts a word into tokens.
type model interface {
	encode(ids []int32, word string, memory *scratch) []int32
}

// scratch is memory that a model reuses from word to word.
type scratch struct {
	symbols []symbol
	queue   mergeQueue
}

// worker encodes for one goroutine at a time. Most words of a text are common ones, so it remembers their ids.
type worker struct {
	scheme *subwordScheme
	known  map[string][]int32
	memory scratch
}

// These bound what a worker remembers to a few megabytes.
const (
	maxKnownWords = 1 << 16
	maxKnownBytes = 32
)

func (s *subwordScheme) encode(ids []int32, text string) ([]int32, error) {
	w, ok := s.workers.Get().(*worker)
	if !ok {
		w = &worker{scheme: s, known: map[string][]int32{}}
	}
	defer s.workers.Put(w)
	for raw, rawID := range s.rawTokens.split(text) {
		for plain, id := range s.normalizedTokens.split(s.normalizer.apply(raw)) {
			if ids = w.encodeWords(ids, plain, s.splitters); id != noToken {
				ids = append(ids, id)
			}
		}
		if rawID != noToken {
			ids = append(ids, rawID)
		}
	}
	return ids, nil
}

func (w *worker) encodeWords(ids []int32, text string, splitters []splitter) []int32 {
	if text == "" {
		return ids
	}
	if len(splitters) == 0 {
		return w.encodeWord(ids, text)
	}
	s := &splitters[0]
	if s.prefixSpace && text[0] != ' ' {
		text = " " + text
	}
	for text != "" {
		start, end := s.first(text)
		ids, text = w.encodeWords(ids, text[start:end], splitters[1:]), text[end:]
	}
	return ids
}

func (w *worker) encodeWord(ids []int32, word string) []int32 {
	if known, ok := w.known[word]; ok {
		return append(ids, known...)
	}
	start := len(ids)
	ids = w.scheme.model.encode(ids, word, &w.memory)
	if len(word) <= maxKnownBytes {
		if len(w.known) == maxKnownWords {
			clear(w.known)
		}
		w.known[strings.Clone(word)] = append([]int32(nil), ids[start:]...)
	}
	return ids
}

func (s *subwordScheme) appendText(text []byte, id int32, first bool) []byte {
	if token, ok := s.tokens[id]; ok {
		return s.write(text, token, first)
	}
	return text
}

func (s *subwordScheme) canCut(a, b rune) bool {
	left, right := s.normalizer.apply(string(a)), s.normalizer.apply(string(b))
	x, y := lastRune(left), firstRune(right)
	// A dropped character brings others together, white space may be swallowed, and marks may change places.
	if left == "" || right == "" || space.has(a) || (space | combining).has(x) || combining.has(y) {
		return false
	}
	for _, splitter := range s.splitters {
		switch {
		case splitter.prefixSpace && y != ' ':
			return false
		case splitter.parts(x, y):
			return !s.rawTokens.spans(a, b) && !s.normalizedTokens.spans(x, y)
		case !splitter.local:
			return false
		}
	}
	return false
}
