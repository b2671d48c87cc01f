package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// bpe is byte-pair encoding on bytes, as in GPT-2. A word starts as its bytes, and the pair of neighbours that comes first
// in a list is merged, until no pair is in the list.
type bpe struct {
	bytes       [256]int32         // noToken for a byte that the vocabulary lacks
	ranks       map[[2]int32]int32 // of pairs, in the list
	merged      []int32            // by rank, the token that the pair becomes
	wholeWords  vocabulary         // by their bytes, the words that are taken without merging
	unknown     int32              // noToken if a byte without a token is dropped
	fuseUnknown bool
}

type bpeOptions struct {
	Vocabulary   vocabulary  `json:"vocab"`
	Merges       []mergeRule `json:"merges"`
	Unknown      *string     `json:"unk_token"`
	FuseUnknown  bool        `json:"fuse_unk"`
	IgnoreMerges bool        `json:"ignore_merges"`
	Dropout      float64     `json:"dropout"`
	Prefix       string      `json:"continuing_subword_prefix"`
	Suffix       string      `json:"end_of_word_suffix"`
	ByteFallback bool        `json:"byte_fallback"`
}

func (o *bpeOptions) check() error {
	switch {
	case o.ByteFallback:
		return errors.New("the setting byte_fallback, of SentencePiece's kind of BPE, is not implemented")
	case o.Dropout != 0:
		return errors.New("the setting dropout is not implemented; set it to null")
	case o.Prefix != "":
		return errors.New("the setting continuing_subword_prefix of BPE is not implemented")
	case o.Suffix != "":
		return errors.New("the setting end_of_word_suffix is not implemented")
	}
	return nil
}

// mergeRule is written as a pair of tokens, or in older files as one string with a space.
type mergeRule []string

func (m *mergeRule) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(m))
	}
	var line string
	err := json.Unmarshal(data, &line)
	*m = strings.Split(line, " ")
	return err
}

func parseBPE(c component) (model, vocabulary, error) {
	var o bpeOptions
	if err := c.decode(&o); err != nil {
		return nil, nil, err
	}
	if err := o.check(); err != nil {
		return nil, nil, err
	}
	m := &bpe{ranks: make(map[[2]int32]int32, len(o.Merges)), unknown: noToken, fuseUnknown: o.FuseUnknown}
	if o.Unknown != nil {
		if m.unknown = o.Vocabulary.id(*o.Unknown); m.unknown == noToken {
			return nil, nil, fmt.Errorf("the unk_token %q is not in the vocabulary", *o.Unknown)
		}
	}
	for b := range m.bytes {
		m.bytes[b] = o.Vocabulary.id(string(byteLetters[b]))
	}
	for _, rule := range o.Merges {
		if len(rule) > 0 && rule[0] == "#version:" { // The first line of a merges.txt.
			continue
		}
		if err := m.addMerge(rule, o.Vocabulary); err != nil {
			return nil, nil, err
		}
	}
	if o.IgnoreMerges {
		m.wholeWords = vocabulary{}
		for token, id := range o.Vocabulary {
			if word, ok := tokenBytes(token); ok {
				m.wholeWords[word] = id
			}
		}
	}
	return m, o.Vocabulary, nil
}

func (m *bpe) addMerge(rule mergeRule, v vocabulary) error {
	if len(rule) != 2 {
		return fmt.Errorf("the merge %.40q is not a pair", rule)
	}
	left, right, merged := v.id(rule[0]), v.id(rule[1]), v.id(rule[0]+rule[1])
	if left == noToken || right == noToken || merged == noToken {
		return fmt.Errorf("the merge %.40q needs a token that is not in the vocabulary", rule)
	}
	m.ranks[[2]int32{left, right}] = int32(len(m.merged))
	m.merged = append(m.merged, merged)
	return nil
}

// symbol is a token in a doubly linked list. One that has been merged into its left neighbour has noToken.
type symbol struct{ id, previous, next int32 }

func (m *bpe) encode(ids []int32, word string, memory *scratch) []int32 {
	if id, ok := m.wholeWords[word]; ok {
		return append(ids, id)
	}
	symbols, queue := m.appendBytes(memory.symbols[:0], word), memory.queue[:0]
	rankAt := func(at int32) (rank int32, ok bool) {
		if at >= 0 && int(symbols[at].next) < len(symbols) {
			rank, ok = m.ranks[[2]int32{symbols[at].id, symbols[symbols[at].next].id}]
		}
		return rank, ok
	}
	offer := func(at int32) {
		if rank, ok := rankAt(at); ok {
			queue.push(rank, at)
		}
	}
	for at := range symbols {
		offer(int32(at))
	}
	for len(queue) > 0 {
		rank, at := queue.pop()
		if now, ok := rankAt(at); !ok || m.merged[now] != m.merged[rank] { // A neighbour has been merged since.
			continue
		}
		left, right := &symbols[at], &symbols[symbols[at].next]
		left.id, left.next, right.id = m.merged[rank], right.next, noToken
		if int(left.next) < len(symbols) {
			symbols[left.next].previous = at
		}
		offer(left.previous)
		offer(at)
	}
	for _, s := range symbols {
		if s.id != noToken {
			ids = append(ids, s.id)
		}
	}
	memory.symbols, memory.queue = symbols, queue
	return ids
}

func (m *bpe) appendBytes(symbols []symbol, word string) []symbol {
	for i := range len(word) {
		id := m.bytes[word[i]]
		if fused := m.fuseUnknown && i > 0 && m.bytes[word[i-1]] == noToken; id == noToken && !fused {
			id = m.unknown
		}
		if at := int32(len(symbols)); id != noToken {
			symbols = append(symbols, symbol{id: id, previous: at - 1, next: at + 1})
		}
	}
	return symbols
}

// mergeQueue is a binary heap of possible merges, the lowest rank first and then the leftmost. With it, a word of
// any length takes n log n steps. It is not a container/heap, which would allocate for each merge.
type mergeQueue []uint64

func (q *mergeQueue) push(rank, at int32) {
	h := append(*q, uint64(rank)<<32|uint64(at))
	for i := len(h) - 1; i > 0 && h[i] < h[(i-1)/2]; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	*q = h
}

func (q *mergeQueue) pop() (rank, at int32) {
	h := *q
	top := h[0]
	h[0], h = h[len(h)-1], h[:len(h)-1]
	for i, child := 0, 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1] < h[child] {
			child++
		}
		if h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	*q = h
	return int32(top >> 32), int32(top)
}

// byteLetters is how a vocabulary writes each byte. One that is printable in Latin-1 is itself, and the others are the
// letters from U+0100 on, so that a space is Ġ.
var byteLetters = func() (letters [256]rune) {
	spare := rune(0x100)
	for b := range letters {
		if letters[b] = rune(b); b <= ' ' || 0x7F <= b && b <= 0xA0 || b == 0xAD {
			letters[b] = spare
			spare++
		}
	}
	return letters
}()

// tokenBytes undoes byteLetters. It fails for a token that has other characters.
func tokenBytes(token string) (raw string, ok bool) {
	bytes := make([]byte, 0, len(token))
	for _, r := range token {
		b := int(r)
		if r > 0xFF || byteLetters[r] != r {
			if b = slices.Index(byteLetters[:], r); b < 0 {
				return "", false
			}
		}
		bytes = append(bytes, byte(b))
	}
	return string(bytes), true
}
