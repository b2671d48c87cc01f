package passes

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// keepArgmax has a max pool note where each largest value was. Its gradient then reads a byte for each window, and the
// pool's input need not be kept for it.
func keepArgmax(p *program.Program, o Options) {
	d := newDataflow(p)
	for j, backward := range p.Instrs {
		grad, ok := backward.Op.(program.MaxPoolGrad)
		if !ok {
			continue
		}
		x, dy := backward.In[0], backward.In[1]
		for _, i := range d.readersOf(x) {
			forward := p.Instrs[i]
			pools := forward.Op == program.Op(program.Pool{Window: grad.Window})
			if !pools || i > j || grad.Taps() > program.NoTap || forward.Stage != backward.Stage ||
				!forward.In[0].Shape.Equal(x.Shape) || !forward.Out[0].Shape.Equal(dy.Shape) {
				continue
			}
			positions := twin(dy, tensor.Uint8)
			forward.Op, forward.Out = program.MaxPoolArgmax(grad), []program.Value{forward.Out[0], positions}
			backward.Op, backward.In = program.MaxUnpool{Window: grad.Window}, []program.Value{positions, dy}
			if o.Target.Takes(&forward) && o.Target.Takes(&backward) {
				d.replace(i, forward)
				d.replace(j, backward)
			}
			break
		}
	}
}
