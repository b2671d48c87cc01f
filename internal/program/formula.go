package program

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// Opcode is one elementwise float32 operation.
type Opcode uint8

// The opcodes. Comparisons give 1 or 0. Every function follows IEEE 754 and C at infinities, NaN and poles.
const (
	Load  Opcode = iota // the instruction's input number Args[0]
	Const               // Term.Value

	Neg
	Abs
	Floor
	Sqrt
	Exp
	Log
	Cos
	Tanh
	Sigmoid
	Softplus // log(1 + exp(a)), without overflow
	Erf
	GELU      // a·Φ(a), where Φ is the normal distribution function
	GELUSlope // its derivative
	SiLU      // a·sigmoid(a)
	SiLUSlope
	Lgamma
	Digamma
	ReLU // keeps NaN

	Add
	Sub
	Mul
	Div
	Pow
	Min // NaN if either is
	Max // NaN if either is
	Less
	LessEqual
	Equal
	NotEqual
	ReLUGrad // a if b > 0, else 0, even where a is NaN

	Where // b if a is not 0, else c

	Opcodes // the number of opcodes
)

var opcodeNames = [Opcodes]string{
	"load", "const", "neg", "abs", "floor", "sqrt", "exp", "log", "cos", "tanh", "sigmoid", "softplus", "erf",
	"gelu", "gelu_slope", "silu", "silu_slope", "lgamma", "digamma", "relu", "add", "sub", "mul", "div", "pow", "min", "max", "less", "less_equal", "equal",
	"not_equal", "relu_grad", "where",
}

func (c Opcode) String() string { return opcodeNames[c] }

// Arity is the number of earlier terms that the opcode reads.
func (c Opcode) Arity() int {
	switch {
	case c < Neg:
		return 0
	case c < Add:
		return 1
	case c < Where:
		return 2
	}
	return 3
}

// Term is one step of a formula.
type Term struct {
	Code  Opcode
	Args  [3]int // the positions of earlier terms
	Value float32
}

// Formula is a list of terms, each computed from earlier ones. The last is the result.
type Formula []Term

// Apply is the formula of one opcode on the instruction's inputs, in order.
func Apply(code Opcode) Formula {
	var f Formula
	result := Term{Code: code}
	for i := range code.Arity() {
		f = append(f, Term{Code: Load, Args: [3]int{i}})
		result.Args[i] = i
	}
	return append(f, result)
}

// Identity is the formula that gives its one input.
func Identity() Formula { return Formula{{Code: Load}} }

// Constant is the formula that gives one number, from no input.
func Constant(value float32) Formula { return Formula{{Code: Const, Value: value}} }

// Equal reports whether two formulas have the same terms in the same order.
func (f Formula) Equal(g Formula) bool { return slices.Equal(f, g) }

// check makes sure that each term reads only earlier ones, or an input, and that the inputs broadcast to shape.
func (f Formula) check(in []tensor.Type, shape tensor.Shape) error {
	if len(f) == 0 {
		return errors.New("its formula is empty")
	}
	for i, term := range f {
		args, limit := term.Args[:term.Code.Arity()], i
		if term.Code == Load {
			args, limit = term.Args[:1], len(in)
		}
		if slices.ContainsFunc(args, func(arg int) bool { return arg < 0 || arg >= limit }) {
			return fmt.Errorf("term %d of its formula reads something that does not exist", i)
		}
	}
	for _, t := range in {
		if both, err := tensor.Broadcast(t.Shape, shape); err != nil || !both.Equal(shape) {
			return fmt.Errorf("%v does not broadcast to %v", t.Shape, shape)
		}
	}
	return nil
}

// Registers gives each term one of count registers, which is reused once the term's last reader has run.
// A term may get the register of one of its own arguments.
func (f Formula) Registers() (of []int, count int) {
	lastUse := make([]int, len(f))
	for i, term := range f {
		for _, arg := range term.Args[:term.Code.Arity()] {
			lastUse[arg] = i
		}
	}
	of = make([]int, len(f))
	var free []int
	for i := range f {
		for earlier := range i {
			if lastUse[earlier] == i {
				free = append(free, of[earlier])
			}
		}
		if len(free) == 0 {
			free = append(free, count)
			count++
		}
		of[i], free = free[len(free)-1], free[:len(free)-1]
	}
	return of, count
}

// String writes the formula as nested calls, with $0, $1, … for the inputs. A term that is needed twice is
// labelled where it first stands, as in mul(#1=exp($0), #1).
func (f Formula) String() string {
	uses := make([]int, len(f))
	for _, term := range f {
		for _, arg := range term.Args[:term.Code.Arity()] {
			uses[arg]++
		}
	}
	written := make([]bool, len(f))
	var text func(int) string
	text = func(i int) string {
		term := f[i]
		switch {
		case term.Code == Load:
			return fmt.Sprintf("$%d", term.Args[0])
		case term.Code == Const:
			return fmt.Sprint(term.Value)
		case written[i]:
			return fmt.Sprintf("#%d", i)
		}
		written[i] = true
		args := make([]string, term.Code.Arity())
		for j := range args {
			args[j] = text(term.Args[j])
		}
		call := fmt.Sprintf("%v(%s)", term.Code, strings.Join(args, ", "))
		if uses[i] > 1 {
			return fmt.Sprintf("#%d=%s", i, call)
		}
		return call
	}
	return text(len(f) - 1)
}
