package autodiff

import "github.com/pipe/pipe/internal/program"

// These methods let a formula read from left to right.

// Const is a Scalar in n's graph.
func (n *Node) Const(value float64) *Node { return n.graph.Scalar(value) }

// Apply applies a function of one argument.
func (n *Node) Apply(code program.Opcode) *Node { return Apply(code, n) }

func (n *Node) Add(m *Node) *Node      { return Apply(program.Add, n, m) }
func (n *Node) Sub(m *Node) *Node      { return Apply(program.Sub, n, m) }
func (n *Node) Mul(m *Node) *Node      { return Apply(program.Mul, n, m) }
func (n *Node) Div(m *Node) *Node      { return Apply(program.Div, n, m) }
func (n *Node) Pow(m *Node) *Node      { return Apply(program.Pow, n, m) }
func (n *Node) Less(m *Node) *Node     { return Apply(program.Less, n, m) }
func (n *Node) Equal(m *Node) *Node    { return Apply(program.Equal, n, m) }
func (n *Node) NotEqual(m *Node) *Node { return Apply(program.NotEqual, n, m) }
func (n *Node) Square() *Node          { return n.Mul(n) }

func (n *Node) Plus(value float64) *Node    { return n.Add(n.Const(value)) }
func (n *Node) Times(value float64) *Node   { return n.Mul(n.Const(value)) }
func (n *Node) Over(value float64) *Node    { return n.Div(n.Const(value)) }
func (n *Node) AtLeast(value float64) *Node { return Apply(program.Max, n, n.Const(value)) }
func (n *Node) AtMost(value float64) *Node  { return Apply(program.Min, n, n.Const(value)) }

// SubFrom is value - n.
func (n *Node) SubFrom(value float64) *Node { return n.Const(value).Sub(n) }

// Mask is n where keep is above 0, and 0 elsewhere, even if n is NaN there.
func (n *Node) Mask(keep *Node) *Node { return Apply(program.ReLUGrad, n, keep) }

// Where is then where n is not 0, and otherwise elsewhere.
func (n *Node) Where(then, otherwise *Node) *Node { return Apply(program.Where, n, then, otherwise) }

// NotFinite is 1 where n is NaN or infinite, and 0 elsewhere.
func (n *Node) NotFinite() *Node { return n.Times(0).NotEqual(n.Const(0)) }

// NotNaN is 1 where n is a number or an infinity, and 0 elsewhere.
func (n *Node) NotNaN() *Node { return Apply(program.Equal, n, n) }
