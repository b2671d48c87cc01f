package vec

import "github.com/pipe/pipe/internal/program"

// A chain is a fused sequence of cheap elementwise operations. The actions are what one link of it does to the
// running value v with its operand x.
// The assembly tests for them in this order.
const (
	Mul      = iota // v·x
	Add             // v + x
	Sub             // v - x
	SubFrom         // x - v
	ReLUGrad        // v if x > 0, else 0
	ReLU            // ignores x
)

// ActionOf gives the action, if any, that applies an opcode whose argument number arg is the running value.
func ActionOf(code program.Opcode, arg int) (action int, ok bool) {
	switch {
	case code == program.Mul:
		return Mul, true
	case code == program.Add:
		return Add, true
	case code == program.Sub:
		return Sub + arg, true
	case code == program.ReLUGrad && arg == 0:
		return ReLUGrad, true
	}
	return ReLU, code == program.ReLU
}

// Link is one step of a chain.
type Link = struct{ Action, Operand int }

// Chain starts from operands[start], applies each link, and stores the result in dst. It gives the same bits as the
// opcodes would, but the running value stays in registers. Each operand is as for Binary, and there is at least one link.
func (k *Kernels) Chain(dst []float32, operands [][]float32, start int, links []Link) {
	_, _ = operands[start][0], links[0]
	for _, link := range links {
		_ = operands[link.Operand][0]
	}
	k.chain(dst, operands, start, links)
}

// chainGo keeps the running value in a small buffer, since dst may be the operand of a later link.
func chainGo(dst []float32, operands [][]float32, start int, links []Link) {
	var buffer [64]float32
	for at := 0; at < len(dst); at += len(buffer) {
		v := buffer[:min(len(buffer), len(dst)-at)]
		part := func(operand int) []float32 { return operands[operand][min(at, len(operands[operand])-1):] }
		apply1(v, part(start), func(x float32) float32 { return x })
		for _, link := range links {
			switch x := part(link.Operand); link.Action {
			case Mul:
				apply2(v, v, x, func(v, x float32) float32 { return v * x })
			case Add:
				apply2(v, v, x, func(v, x float32) float32 { return v + x })
			case Sub:
				apply2(v, v, x, func(v, x float32) float32 { return v - x })
			case SubFrom:
				apply2(v, v, x, func(v, x float32) float32 { return x - v })
			case ReLUGrad:
				apply2(v, v, x, func(v, x float32) float32 { return zeroUnless(x > 0, v) })
			case ReLU:
				apply1(v, v, func(v float32) float32 { return max(v, 0) })
			}
		}
		copy(dst[at:], v)
	}
}
