package schema

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pipe/pipe/schema/internal/tree"
)

// Patterns that Go and JSON Schema read alike. The short exponent keeps exact arithmetic cheap.
const (
	digitsPattern   = `[0-9]+(_[0-9]+)*`
	decimalPattern  = `[-+]?(` + digitsPattern + `(\.(` + digitsPattern + `)?)?|\.` + digitsPattern + `)([eE][-+]?[0-9]{1,3})?`
	numberPattern   = decimalPattern + `( */ *` + decimalPattern + `)?`
	amountPattern   = numberPattern + ` *([kKmMgGtT][iI]?[bB]|[bB])?`
	durationPattern = `0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+`
)

var numberRegexp = regexp.MustCompile(`^` + numberPattern + `$`)

// parseNumber reads 010, 1e-4, 1_000 or 1/255 exactly, and returns nil for anything else.
func parseNumber(text string) *big.Rat {
	const longest = 400
	if len(text) > longest || !numberRegexp.MatchString(text) {
		return nil
	}
	above, below, isFraction := strings.Cut(strings.NewReplacer("_", "", " ", "").Replace(text), "/")
	number, _ := new(big.Rat).SetString(above) // the pattern allows only what SetString reads
	if !isFraction {
		return number
	}
	divisor, _ := new(big.Rat).SetString(below)
	if divisor.Sign() == 0 {
		return nil
	}
	return number.Quo(number, divisor)
}

func parseDuration(text string) *big.Rat {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return nil
	}
	return big.NewRat(int64(duration), 1)
}

// A numberSyntax is a way of writing numbers.
type numberSyntax struct {
	what     string
	jsonType string // of a bare number; "" if only 0 may be one
	pattern  string
	parse    func(text string) *big.Rat // nil for text of another sort
	format   func(v reflect.Value) string
	zero     string // a word that stands for 0, whatever the bounds
}

var (
	integers = &numberSyntax{what: "a whole number", jsonType: "integer", pattern: numberPattern, parse: parseNumber, format: formatInteger}
	counts   = &numberSyntax{what: "a whole number", jsonType: "integer", pattern: numberPattern, parse: parseNumber, format: formatInteger, zero: "auto"}
	reals    = &numberSyntax{what: "a number", jsonType: "number", pattern: numberPattern, parse: parseNumber, format: formatReal}
	amounts  = &numberSyntax{
		what: "a size such as 200MB or 8GiB", jsonType: "integer", pattern: amountPattern, parse: parseBytes,
		format: func(v reflect.Value) string { return Bytes(v.Int()).exact() },
	}
	durations = &numberSyntax{
		what: "a duration such as 20ms", pattern: durationPattern, parse: parseDuration,
		format: func(v reflect.Value) string { return time.Duration(v.Int()).String() },
	}
)

func formatInteger(v reflect.Value) string {
	if v.CanUint() {
		return strconv.FormatUint(v.Uint(), 10)
	}
	return strconv.FormatInt(v.Int(), 10)
}

func formatReal(v reflect.Value) string {
	text := strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
	if !strings.Contains(text, ".") {
		return strings.Replace(text, "e", ".0e", 1) // readers of YAML 1.1 take 1e-07 for a string
	}
	return text
}

type numberForm struct {
	declaration
	syntax *numberSyntax
}

func (f numberForm) describe() string {
	what := f.syntax.what
	if bounds := f.limits.describe(); bounds != "" {
		what += " (" + bounds + ")"
	}
	return strings.Join(append([]string{what}, f.words()...), " or ")
}

func (f numberForm) words() []string { return strings.Fields(f.syntax.zero) }

func (f numberForm) isZeroWord(n *tree.Node) bool {
	return f.syntax.zero != "" && n.Text == f.syntax.zero
}

func (f numberForm) fits(n *tree.Node) bool {
	return n.Kind == tree.Scalar && (f.isZeroWord(n) || f.syntax.parse(n.Text) != nil)
}

func (f numberForm) decode(_ *decoder, n *tree.Node, into reflect.Value, v *value) error {
	if f.isZeroWord(n) {
		into.SetZero()
		v.text = f.syntax.zero
		return nil
	}
	number := f.syntax.parse(n.Text)
	if !into.CanFloat() && !number.IsInt() {
		return mismatch(f, n)
	}
	if !f.limits.allow(number, f.syntax.parse) {
		return fmt.Errorf("must be %s, not %s", f.limits.describe(), describeNode(n))
	}
	if number.Sign() < 0 && (into.CanUint() || f.syntax.zero != "") {
		return fmt.Errorf("must be at least 0, not %s", describeNode(n))
	}
	if !store(number, into) {
		return fmt.Errorf("cannot hold %s; use a number nearer to 0", describeNode(n))
	}
	v.text = f.syntax.format(into)
	return nil
}

// store sets a Go number, and reports whether it is wide enough.
func store(number *big.Rat, into reflect.Value) bool {
	whole := number.Num()
	switch float, _ := number.Float64(); {
	case into.CanFloat() && !math.IsInf(float, 0) && !into.OverflowFloat(float):
		into.SetFloat(float)
	case into.CanInt() && whole.IsInt64() && !into.OverflowInt(whole.Int64()):
		into.SetInt(whole.Int64())
	case into.CanUint() && whole.IsUint64() && !into.OverflowUint(whole.Uint64()):
		into.SetUint(whole.Uint64())
	default:
		return false
	}
	return true
}
