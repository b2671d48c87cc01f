package schema

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
)

// Bytes is an amount of memory, written as 200MB, 8GiB or a number of bytes.
type Bytes int64

type byteUnit struct {
	name string
	size Bytes
}

// Each list runs from the largest unit down.
var (
	binaryUnits  = []byteUnit{{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}}
	decimalUnits = []byteUnit{{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}}
	byteUnits    = append(append([]byteUnit{}, binaryUnits...), decimalUnits...)
)

// String gives a round amount as it would be written, such as 200MB, and any other to a tenth of a binary unit.
func (b Bytes) String() string {
	for _, unit := range byteUnits {
		if count := b / unit.size; b%unit.size == 0 && 0 < count && count < 1024 {
			return strconv.FormatInt(int64(count), 10) + unit.name
		}
	}
	for _, unit := range binaryUnits {
		if b >= unit.size {
			return strconv.FormatFloat(float64(b)/float64(unit.size), 'f', 1, 64) + unit.name
		}
	}
	return strconv.FormatInt(int64(b), 10) + "B"
}

// exact formats b so that it reads back as the same amount.
func (b Bytes) exact() string {
	if back := parseBytes(b.String()); back != nil && back.Cmp(big.NewRat(int64(b), 1)) == 0 {
		return b.String()
	}
	return strconv.FormatInt(int64(b), 10)
}

// ParseBytes reads an amount as a spec writes it.
func ParseBytes(text string) (Bytes, error) {
	amount := parseBytes(text)
	if amount == nil || !amount.Num().IsInt64() {
		return 0, fmt.Errorf("%q is not a size such as 200MB or 8GiB", text)
	}
	return Bytes(amount.Num().Int64()), nil
}

// parseBytes returns the whole bytes in an amount, or nil if text is not one.
func parseBytes(text string) *big.Rat {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	count, name := parseNumber(strings.TrimSpace(digits)), text[len(digits):]
	if count == nil || count.Sign() < 0 {
		return nil
	}
	for _, unit := range byteUnits {
		if strings.EqualFold(name, unit.name) {
			count.Mul(count, big.NewRat(int64(unit.size), 1))
			return new(big.Rat).SetInt(new(big.Int).Quo(count.Num(), count.Denom()))
		}
	}
	if count.IsInt() && (name == "" || strings.EqualFold(name, "B")) {
		return count
	}
	return nil
}
