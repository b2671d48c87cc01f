package autodiff

import "github.com/pipe/pipe/internal/program"

// These methods let a formula read from left to right.

// Like is a Scalar in n's graph.
func (n *Node) Like(value float64) *Node { return n.graph.Scalar(value) }

// To applies a function of one argument.
func (n *Node) To(code program.Opcode) *Node { return Apply(code, n) }

func (n *Node) Add(m *Node) *Node      { return Apply(program.Add, n, m) }
func (n *Node) Sub(m *Node) *Node      { return Apply(program.Sub, n, m) }
func (n *Node) Mul(m *Node) *Node      { return Apply(program.Mul, n, m) }
func (n *Node) Div(m *Node) *Node      { return Apply(program.Div, n, m) }
func (n *Node) Pow(m *Node) *Node      { return Apply(program.Pow, n, m) }
func (n *Node) Less(m *Node) *Node     { return Apply(program.Less, n, m) }
func (n *Node) Equal(m *Node) *Node    { return Apply(program.Equal, n, m) }
func (n *Node) NotEqual(m *Node) *Node { return Apply(program.NotEqual, n, m) }
func (n *Node) Square() *Node          { return n.Mul(n) }

func (n *Node) Plus(value float64) *Node    { return n.Add(n.Like(value)) }
func (n *Node) Times(value float64) *Node   { return n.Mul(n.Like(value)) }
func (n *Node) Over(value float64) *Node    { return n.Div(n.Like(value)) }
func (n *Node) AtLeast(value float64) *Node { return Apply(program.Max, n, n.Like(value)) }
func (n *Node) AtMost(value float64) *Node  { return Apply(program.Min, n, n.Like(value)) }

// From is value - n.
func (n *Node) From(value float64) *Node { return n.Like(value).Sub(n) }

// Gate is n where gate is above 0, and 0 elsewhere, even if n is NaN there.
func (n *Node) Gate(gate *Node) *Node { return Apply(program.Gate, n, gate) }

// Where is then where n is not 0, and otherwise elsewhere.
func (n *Node) Where(then, otherwise *Node) *Node { return Apply(program.Where, n, then, otherwise) }

// NotFinite is 1 where n is NaN or infinite, and 0 elsewhere.
func (n *Node) NotFinite() *Node { return n.Times(0).NotEqual(n.Like(0)) }
