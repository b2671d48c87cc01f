package kernels

import (
	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func image(s tensor.Shape) params.Image {
	return params.Image{Height: params.By(s[1]), Width: params.By(s[2]), Channels: params.By(s[3])}
}

func axis(w program.Window2D, i int) params.Axis {
	return params.Axis{
		Size: params.By(w.Size[i]), Stride: params.By(w.Stride[i]), Dilation: int32(w.Dilation[i]), Pad: int32(w.Pad[i]),
	}
}

// pooling completes p for a pool of x into y.
func (c Call) pooling(kernel string, w program.Window, x, y Operand, p params.Pool) Plan {
	p.X, p.From, p.Y, p.To = x.tensor(), image(x.Shape), y.tensor(), image(y.Shape)
	p.Rows, p.Columns, p.Count = axis(w.In2D(), 0), axis(w.In2D(), 1), int32(c.Out[0].size())
	return planOf(launch(kernel, blocksFor(int(p.Count)), p))
}

func (c Call) pool(op program.Pool) Plan {
	return c.pooling("pool", op.Window, c.In[0], c.Out[0], params.Pool{Average: op.Average})
}

func (c Call) maxPoolGrad(op program.MaxPoolGrad) Plan {
	return c.pooling("pool_grad", op.Window, c.In[0], c.In[1], params.Pool{Dx: c.Out[0].tensor(), Gate: op.ReLUGrad})
}

func (c Call) avgPoolGrad(op program.AvgPoolGrad) Plan {
	return c.pooling("pool_grad", op.Window, c.Out[0], c.In[0], params.Pool{Dx: c.Out[0].tensor(), Average: true})
}

func resize(kernel string, x, y Operand, count int) Plan {
	return planOf(launch(kernel, blocksFor(count), params.Resize{
		X: x.tensor(), Y: y.tensor(), From: image(x.Shape), To: image(y.Shape), Count: int32(count),
	}))
}
