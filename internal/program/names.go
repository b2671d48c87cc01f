package program

import "fmt"

func (m Map) String() string           { return fmt.Sprintf("map{%v}", m.Formula) }
func (r Reduce) String() string        { return fmt.Sprintf("%v{%v}", r.Fold, r.Formula) }
func (LogSoftmax) String() string      { return "log_softmax" }
func (m MatMul) String() string        { return "matmul" + m.suffix() }
func (c Conv) String() string          { return "conv" + c.suffix() }
func (c ConvInputGrad) String() string { return "conv_input_grad" + c.suffix() }
func (ConvKernelGrad) String() string  { return "conv_kernel_grad" }
func (m MaxPoolGrad) String() string   { return "max_pool_grad" + Epilogue{Gate: m.Gate}.suffix() }
func (AvgPoolGrad) String() string     { return "avg_pool_grad" }
func (Resize) String() string          { return "resize" }
func (ResizeGrad) String() string      { return "resize_grad" }
func (Slice) String() string           { return "slice" }
func (Concat) String() string          { return "concat" }
func (Transpose) String() string       { return "transpose" }
func (Gather) String() string          { return "gather" }
func (Scatter) String() string         { return "scatter" }
func (Random) String() string          { return "random" }
func (Round) String() string           { return "round" }
func (Accumulate) String() string      { return "accumulate" }
func (u Update) String() string {
	return [...]string{"sgd", "momentum", "nesterov", "adam", "rmsprop"}[u.Rule]
}
func (f Fold) String() string { return [...]string{"sum", "max", "min", "argmax"}[f] }

func (p Pool) String() string {
	if p.Average {
		return "avg_pool"
	}
	return "max_pool"
}

func (e Epilogue) suffix() (text string) {
	if e.Bias {
		text += "+bias"
	}
	if e.ReLU {
		text += "+relu"
	}
	if e.Gate {
		text += "+gate"
	}
	return text
}
