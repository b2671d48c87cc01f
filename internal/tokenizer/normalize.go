package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// normalizer is the steps that change a text before it is split.
type normalizer []func(string) string

func (n normalizer) apply(text string) string {
	for _, step := range n {
		text = step(text)
	}
	return text
}

func parseNormalizer(c component) (normalizer, error) {
	switch c.Type {
	case none:
		return nil, nil
	case "Sequence":
		var o struct {
			Normalizers []component `json:"normalizers"`
		}
		if err := c.decode(&o); err != nil {
			return nil, err
		}
		return parseEach(o.Normalizers, parseNormalizer)
	case "BertNormalizer":
		return parseBertNormalizer(c)
	case "NFD":
		return normalizer{decompose}, c.decode(new(struct{}))
	case "StripAccents":
		return normalizer{mark.remove}, c.decode(new(struct{}))
	case "Lowercase":
		return normalizer{lowercase}, c.decode(new(struct{}))
	}
	return nil, c.refuse("BertNormalizer, NFD, StripAccents, Lowercase and Sequence")
}

func parseBertNormalizer(c component) (n normalizer, err error) {
	o := struct {
		Clean     bool  `json:"clean_text"`
		Chinese   bool  `json:"handle_chinese_chars"`
		Accents   *bool `json:"strip_accents"`
		Lowercase bool  `json:"lowercase"`
	}{Clean: true, Chinese: true, Lowercase: true}
	err = c.decode(&o)
	if o.Clean {
		n = append(n, clean)
	}
	if o.Chinese {
		n = append(n, spaceChinese)
	}
	if *cmp.Or(o.Accents, &o.Lowercase) {
		n = append(n, decompose, accent.remove)
	}
	if o.Lowercase {
		n = append(n, lowercase)
	}
	return n, err
}

// clean drops control characters, and makes all white space plain spaces.
func clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case control.has(r):
			return -1
		case space.has(r):
			return ' '
		}
		return r
	}, text)
}

// remove drops the characters of a class.
func (c class) remove(text string) string {
	return strings.Map(func(r rune) rune {
		if c.has(r) {
			return -1
		}
		return r
	}, text)
}

// spaceChinese makes each Chinese character a word.
func spaceChinese(text string) string {
	if chinese.spanWithout(text) == len(text) {
		return text
	}
	var spaced strings.Builder
	for _, r := range text {
		if chinese.has(r) {
			spaced.WriteByte(' ')
			spaced.WriteRune(r)
			r = ' '
		}
		spaced.WriteRune(r)
	}
	return spaced.String()
}

// decompose gives Unicode's form NFD. It asks package norm about single characters only, because norm also knows
// characters that tokenizers does not, and breaks up a run of more than 30 marks.
func decompose(text string) string {
	if (composite | combining).spanWithout(text) == len(text) {
		return text
	}
	runes := make([]rune, 0, len(text))
	for _, r := range text {
		if !composite.has(r) {
			runes = append(runes, r)
			continue
		}
		for _, part := range norm.NFD.String(string(r)) {
			runes = append(runes, part)
		}
	}
	for start := 0; start < len(runes); start++ {
		end := start
		for end < len(runes) && combining.has(runes[end]) {
			end++
		}
		if end-start > 1 {
			slices.SortStableFunc(runes[start:end], func(a, b rune) int { return cmp.Compare(combiningClass(a), combiningClass(b)) })
		}
		start = end
	}
	return string(runes)
}

func combiningClass(r rune) uint8 { return norm.NFD.PropertiesString(string(r)).CCC() }

// lowercase changes each character by itself, so a final Σ becomes σ like any other.
func lowercase(text string) string {
	return strings.Map(func(r rune) rune {
		if r < rune(newCapitals[0].Lo) {
			return unicode.ToLower(r)
		}
		return newCapitals.ToLower(r)
	}, strings.ReplaceAll(text, "\u0130", "i\u0307"))
}

// newCapitals are those that Unicode 16 and 17 added.
var newCapitals = unicode.SpecialCase{
	capitals(0x1C89, 0x1C89, 0x1C8A), capitals(0xA7CB, 0xA7CB, 0x0264), capitals(0xA7CC, 0xA7CC, 0xA7CD),
	capitals(0xA7CE, 0xA7CE, 0xA7CF), capitals(0xA7D2, 0xA7D2, 0xA7D3), capitals(0xA7D4, 0xA7D4, 0xA7D5),
	capitals(0xA7DA, 0xA7DA, 0xA7DB), capitals(0xA7DC, 0xA7DC, 0x019B), capitals(0x10D50, 0x10D65, 0x10D70),
	capitals(0x16EA0, 0x16EB8, 0x16EBB),
}

func capitals(first, last, firstSmall rune) unicode.CaseRange {
	r := unicode.CaseRange{Lo: uint32(first), Hi: uint32(last)}
	r.Delta[unicode.LowerCase] = firstSmall - first
	return r
}
