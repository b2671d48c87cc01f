package schema

import (
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
)

// A relation is one way of bounding a number.
type relation struct {
	tag     string
	phrase  string
	keyword string // in JSON Schema
	holds   func(number, bound float64) bool
}

var relations = []relation{
	{"min", "at least", "minimum", func(n, bound float64) bool { return n >= bound }},
	{"above", "above", "exclusiveMinimum", func(n, bound float64) bool { return n > bound }},
	{"max", "at most", "maximum", func(n, bound float64) bool { return n <= bound }},
	{"below", "below", "exclusiveMaximum", func(n, bound float64) bool { return n < bound }},
}

type bound struct {
	relation relation
	text     string
}

func (b bound) number(parse func(string) *big.Rat) float64 {
	exact := parse(b.text)
	if exact == nil {
		panic(fmt.Sprintf("schema: cannot read the tag %s:%q", b.relation.tag, b.text))
	}
	number, _ := exact.Float64()
	return number
}

// limits are what tags say about the scalars in an option.
type limits struct {
	bounds []bound
	enum   []string
}

// with returns l with the limits of a field's tags added.
func (l limits) with(tag reflect.StructTag) limits {
	l.bounds = slices.Clip(l.bounds)
	for _, r := range relations {
		if text, ok := tag.Lookup(r.tag); ok {
			l.bounds = append(l.bounds, bound{r, text})
		}
	}
	if enum, ok := tag.Lookup("enum"); ok {
		l.enum = strings.Split(enum, ",")
	}
	return l
}

// allow checks the bounds after rounding to float64, since 1e-999 is no longer above 0 when it is used.
func (l limits) allow(exact *big.Rat, parse func(string) *big.Rat) bool {
	number, _ := exact.Float64()
	return !slices.ContainsFunc(l.bounds, func(b bound) bool { return !b.relation.holds(number, b.number(parse)) })
}

func (l limits) describe() string {
	phrases := make([]string, len(l.bounds))
	for i, b := range l.bounds {
		phrases[i] = b.relation.phrase + " " + b.text
	}
	return strings.Join(phrases, " and ")
}
