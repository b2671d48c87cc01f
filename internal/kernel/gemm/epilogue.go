package gemm

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Link is one step of an epilogue: v = Code(v, x) for each sum v and its element x of an operand.
type Link struct {
	Code    program.Opcode // Add, Sub, Mul, ReLUGrad, or ReLU, which has no operand
	Full    int            // -1 if the operand is laid out as the result is, and 0 if it has a value for each column
	Input   int            // the operand's position among the instruction's inputs
	Operand []float32
}

// Epilogue finishes the sums of a product while they are still in registers. Bias, batch norm at inference, a residual
// connection, a ReLU and its gradient are each a few links.
type Epilogue struct {
	Links       []Link
	Offset, Col int // where C starts in the whole result, and in which column
}

// At is the Epilogue of the part of the result that starts at an offset, which is in column col.
func (e Epilogue) At(offset, col int) Epilogue {
	return Epilogue{e.Links, e.Offset + offset, e.Col + col}
}

// LinksOf writes an op's epilogue as links, as yet without operands, if each of its steps can be one.
func LinksOf(op program.Op, in []tensor.Type, out tensor.Shape) (links []Link, ok bool) {
	e, _ := program.EpilogueOf(op)
	sum := 0 // the term that holds the running value
	for i, term := range e {
		switch {
		case term.Code == program.Load && term.Args[0] == 0 && len(links) == 0:
			sum = i
		case term.Code == program.Load:
		default:
			link, ok := linkOf(e, term, sum, in, out)
			if !ok {
				return nil, false
			}
			links, sum = append(links, link), i
		}
	}
	return links, len(e) == 0 || sum == len(e)-1 && e[0] == program.Identity()[0]
}

func linkOf(e program.Epilogue, term program.Term, sum int, in []tensor.Type, out tensor.Shape) (link Link, ok bool) {
	link.Code = term.Code
	running, other := term.Args[0], term.Args[1]
	switch term.Code {
	case program.ReLU:
		return link, running == sum
	case program.Add, program.Mul:
		if other == sum {
			running, other = other, running
		}
	case program.Sub, program.ReLUGrad:
	default:
		return link, false
	}
	if running != sum || e[other].Code != program.Load || e[other].Args[0] == 0 {
		return link, false
	}
	link.Input = e[other].Args[0] + 1
	shape := in[link.Input].Shape
	if shape.Equal(out) {
		link.Full = -1
	}
	return link, link.Full != 0 || shape.Equal(out[len(out)-1:])
}

// Apply finishes sums that lie side by side in the result.
func (e Epilogue) Apply(sums []float32) {
	for _, link := range e.Links {
		x := sums
		if link.Full != 0 {
			x = link.Operand[e.Offset:]
		} else if link.Code != program.ReLU {
			x = link.Operand[e.Col:]
		}
		for i, v := range sums {
			sums[i] = link.apply(v, x[i])
		}
	}
}

func (l *Link) apply(v, x float32) float32 {
	switch {
	case l.Code == program.Add:
		return v + x
	case l.Code == program.Sub:
		return v - x
	case l.Code == program.Mul:
		return v * x
	case l.Code == program.ReLU:
		return max(v, 0)
	case x > 0:
		return v
	}
	return 0
}
