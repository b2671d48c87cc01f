package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// splitter is a pre-tokenizer. It cuts each of the words that the one before it made into smaller ones.
type splitter struct {
	// first finds the first word of a text that is not empty. What comes before the word is dropped.
	first func(text string) (start, end int)
	// parts reports whether a word ends between a and b whatever surrounds them. It is not asked if a is white space.
	parts func(a, b rune) bool
	// local is set if only the two characters beside a place decide whether a word ends there.
	local       bool
	prefixSpace bool // whether a text that starts with no space is given one
	byteLevel   bool
}

type byteLevelOptions struct {
	PrefixSpace bool `json:"add_prefix_space"`
	UseRegex    bool `json:"use_regex"`
	TrimOffsets bool `json:"trim_offsets"` // It changes no id.
}

func parseSplitters(c component) ([]splitter, error) {
	var s splitter
	switch c.Type {
	case none:
		return nil, nil
	case "Sequence":
		var o struct {
			Splitters []component `json:"pretokenizers"`
		}
		if err := c.decode(&o); err != nil {
			return nil, err
		}
		return parseEach(o.Splitters, parseSplitters)
	case "ByteLevel":
		return parseByteLevel(c)
	case "Split":
		return parseSplit(c)
	case "Digits":
		return parseDigits(c)
	case "BertPreTokenizer":
		s = between(space, func(a, b rune) bool { return punctuation.has(a) || (space | punctuation).has(b) })
	case "Whitespace":
		s = between(space, func(a, b rune) bool { return space.has(b) || wordPart.has(a) != wordPart.has(b) })
	case "WhitespaceSplit":
		s = between(space, func(_, b rune) bool { return space.has(b) })
	default:
		return nil, c.refuse("BertPreTokenizer, Whitespace, WhitespaceSplit, Digits, Split, ByteLevel and Sequence")
	}
	return []splitter{s}, c.decode(new(struct{}))
}

// between returns the splitter that drops a class of characters, and ends a word wherever parts says.
func between(dropped class, parts func(a, b rune) bool) splitter {
	first := func(text string) (start, end int) {
		start = dropped.span(text)
		var previous rune
		for i, r := range text[start:] {
			if i > 0 && parts(previous, r) {
				return start, start + i
			}
			previous = r
		}
		return start, len(text)
	}
	return splitter{first: first, parts: parts, local: true}
}

func parseDigits(c component) ([]splitter, error) {
	var o struct {
		Individual bool `json:"individual_digits"`
	}
	err := c.decode(&o)
	return []splitter{between(0, func(a, b rune) bool { return digit.has(a) != digit.has(b) || o.Individual && digit.has(a) })}, err
}

func parseByteLevel(c component) ([]splitter, error) {
	o := byteLevelOptions{PrefixSpace: true, UseRegex: true}
	err := c.decode(&o)
	s := matching(firstOfGPT2)
	if !o.UseRegex {
		s = between(0, func(_, _ rune) bool { return false })
	}
	s.prefixSpace, s.byteLevel = o.PrefixSpace, true
	return []splitter{s}, err
}

// The regular expressions that are implemented, by hand: Go's lack lookahead, and are many times slower.
const (
	patternOfGPT2   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	patternOfLlama3 = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

func parseSplit(c component) ([]splitter, error) {
	var o struct {
		Pattern  struct{ Regex, String string } `json:"pattern"`
		Behavior string                         `json:"behavior"`
		Invert   bool                           `json:"invert"`
	}
	switch err := c.decode(&o); {
	case err != nil:
		return nil, err
	case o.Behavior != "Isolated":
		return nil, fmt.Errorf("the behavior %q of Split is not implemented; only Isolated is", o.Behavior)
	case o.Invert:
		return nil, errors.New("the setting invert of Split is not implemented")
	case o.Pattern.Regex == patternOfGPT2:
		return []splitter{matching(firstOfGPT2)}, nil
	case o.Pattern.Regex == patternOfLlama3:
		return []splitter{matching(firstOfLlama3)}, nil
	}
	return nil, fmt.Errorf("the pattern %#.200q of Split is not implemented; only GPT-2's and Llama 3's are", o.Pattern.Regex+o.Pattern.String)
}

// matching returns the splitter for a function that gives the length of a pattern's first match.
func matching(first func(text string) int) splitter {
	return splitter{
		first: func(text string) (start, end int) { return 0, first(text) },
		parts: func(a, b rune) bool { return letter.has(a) && !letter.has(b) || number.has(a) && !number.has(b) },
	}
}

func firstOfGPT2(text string) int {
	if n := contraction(text, func(a, b string) bool { return a == b }); n > 0 {
		return n
	}
	rest := strings.TrimPrefix(text, " ")
	n := letter.span(rest)
	if n == 0 {
		n = max(number.span(rest), (space | letter | number).spanWithout(rest))
	}
	if n > 0 {
		return len(text) - len(rest) + n
	}
	return spaces(text)
}

func firstOfLlama3(text string) int {
	if n := contraction(text, strings.EqualFold); n > 0 {
		return n
	}
	r, size := utf8.DecodeRuneInString(text)
	if number.has(r) {
		for count := 1; count < 3 && number.has(firstRune(text[size:])); count++ {
			size += utf8.RuneLen(firstRune(text[size:]))
		}
		return size
	}
	if n := letter.span(text[size:]); letter.has(r) || n > 0 && r != '\r' && r != '\n' {
		return size + n
	}
	rest := strings.TrimPrefix(text, " ")
	if n := (space | letter | number).spanWithout(rest); n > 0 {
		return len(text) - len(strings.TrimLeft(rest[n:], "\r\n"))
	}
	if last := strings.LastIndexAny(text[:space.span(text)], "\r\n"); last >= 0 {
		return last + 1
	}
	return spaces(text)
}

// contraction is the length of an ending such as 's at the start of a text, or 0.
func contraction(text string, equal func(a, b string) bool) int {
	if text[0] != '\'' {
		return 0
	}
	end := 1
	for range 2 {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
		for _, ending := range [...]string{"s", "t", "re", "ve", "m", "ll", "d"} {
			if equal(text[1:end], ending) {
				return end
			}
		}
	}
	return 0
}

// spaces matches \s+(?!\S)|\s+, which leaves the last of several spaces to the word that follows them.
func spaces(text string) int {
	n := space.span(text)
	if _, last := utf8.DecodeLastRuneInString(text[:n]); n < len(text) && n > last {
		return n - last
	}
	return n
}
