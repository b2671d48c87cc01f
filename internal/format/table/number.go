package table

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
)

// Mark is the character before a number's fraction. The zero Mark is not yet known, and reads as Point.
type Mark byte

// The decimal marks.
const (
	Point Mark = '.'
	Comma Mark = ','
)

func (m Mark) other() Mark {
	if m == Comma {
		return Point
	}
	return Comma
}

// The errors of Cell.Number.
var (
	ErrNotNumber = errors.New("is not a number")
	ErrOtherMark = errors.New("has another decimal mark than the rest of the file")
)

// Number gives the cell as an Int or a Float, or as Null if it stands for a missing value, as NaN does.
func (c Cell) Number(mark Mark) (Cell, error) {
	switch c.Kind {
	case Null, Int:
		return c, nil
	case Float:
		if math.IsNaN(c.Float) {
			return Cell{}, nil
		}
		return c, nil
	}
	text := bytes.TrimSpace(c.Data)
	if n, ok := ParseNumber(text, mark); ok {
		return n, nil
	}
	if n, ok := words[strings.ToLower(string(text))]; ok {
		return n, nil
	}
	if _, ok := ParseNumber(text, mark.other()); ok {
		return Cell{}, ErrOtherMark
	}
	return Cell{}, ErrNotNumber
}

// words are what spreadsheets, R, pandas and databases write in a column of numbers.
var words = map[string]Cell{
	"": {}, "na": {}, "n/a": {}, "#n/a": {}, "<na>": {}, "nan": {}, "null": {}, "none": {}, `\n`: {}, "?": {},
	"false": {Kind: Int}, "true": {Kind: Int, Int: 1},
	"inf": {Kind: Float, Float: math.Inf(1)}, "infinity": {Kind: Float, Float: math.Inf(1)},
	"-inf": {Kind: Float, Float: math.Inf(-1)}, "-infinity": {Kind: Float, Float: math.Inf(-1)},
}

// MarkOf returns the only decimal mark with which text is a number. It returns zero if both marks work or neither does.
// In that case, ambiguous reports whether the two marks give different numbers, as they do for 1.234.
func MarkOf(text []byte) (mark Mark, ambiguous bool) {
	if !bytes.ContainsAny(text, ".,") {
		return 0, false
	}
	_, point := ParseNumber(text, Point)
	_, comma := ParseNumber(text, Comma)
	switch {
	case point == comma:
		return 0, point
	case point:
		return Point, false
	}
	return Comma, false
}

// ParseNumber reads a number that is written in digits, as an Int or a Float. It rewrites text in Go's syntax, and
// leaves the rest to strconv.
func ParseNumber(text []byte, mark Mark) (Cell, bool) {
	plain := make([]byte, 0, 32)
	if rest, ok := cutAny(text, "-", "−"); ok {
		plain, text = append(plain, '-'), rest
	} else {
		text, _ = cutAny(text, "+")
	}
	plain, text = appendWhole(plain, text, mark)
	if len(text) == 0 {
		if n, err := strconv.ParseInt(string(plain), 10, 64); err == nil {
			return Cell{Kind: Int, Int: n}, true
		}
	} else if text[0] == byte(cmp.Or(mark, Point)) {
		plain, text = append(plain, '.'), text[1:]
	}
	for _, b := range text {
		if !isDigit(b) && b != 'e' && b != 'E' && b != '-' && b != '+' {
			return Cell{}, false
		}
	}
	if len(text) > 0 && len(plain) == 0 { // A second sign.
		return Cell{}, false
	}
	f, err := strconv.ParseFloat(string(append(plain, text...)), 64)
	return Cell{Kind: Float, Float: f}, err == nil
}

// appendWhole moves the digits of a number's whole part to plain, without any marks between its thousands.
func appendWhole(plain, text []byte, mark Mark) (_, rest []byte) {
	n := countDigits(text)
	plain, rest = append(plain, text[:n]...), text[n:]
	if n == 0 || n > 3 || text[0] == '0' {
		return plain, rest
	}
	for len(rest) > 3 {
		group, ok := rest[1:], rest[0] == byte(mark.other())
		if !ok {
			group, ok = cutAny(rest, " ", "\u00a0", "\u202f", "'", "’")
		}
		if !ok || countDigits(group) != 3 {
			break
		}
		plain, rest = append(plain, group[:3]...), group[3:]
	}
	return plain, rest
}

func cutAny(text []byte, prefixes ...string) (rest []byte, found bool) {
	for _, prefix := range prefixes {
		if len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix {
			return text[len(prefix):], true
		}
	}
	return text, false
}

func countDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
