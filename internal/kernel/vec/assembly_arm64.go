package vec

import (
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
)

// useAssembly puts NEON in the portable level, since every arm64 processor has it.
func useAssembly(levels *[isa.Levels]Kernels) {
	k := &levels[isa.Portable]
	k.Unary[program.Neg] = negNEON
	k.Unary[program.Abs] = absNEON
	k.Unary[program.Floor] = floorNEON
	k.Unary[program.Sqrt] = sqrtNEON
	k.Unary[program.Exp] = expNEON
	k.Unary[program.Log] = logNEON
	k.Unary[program.Tanh] = tanhNEON
	k.Unary[program.Sigmoid] = sigmoidNEON
	k.Unary[program.Softplus] = softplusNEON
	k.Unary[program.Erf] = erfNEON
	k.Unary[program.GELU] = geluNEON
	k.Unary[program.GELUSlope] = geluSlopeNEON
	k.Unary[program.SiLU] = siluNEON
	k.Unary[program.SiLUSlope] = siluSlopeNEON
	k.Unary[program.Lgamma] = lgammaNEON
	k.Unary[program.Digamma] = digammaNEON
	k.Unary[program.ReLU] = reluNEON
	k.Unary[program.Cos] = withFarCos(nearCosNEON)
	k.Binary[program.Add] = addNEON
	k.Binary[program.Sub] = subNEON
	k.Binary[program.Mul] = mulNEON
	k.Binary[program.Div] = divNEON
	k.Binary[program.Pow] = powNEON
	k.Binary[program.Min] = minNEON
	k.Binary[program.Max] = maxNEON
	k.Binary[program.Less] = lessNEON
	k.Binary[program.LessEqual] = lessEqualNEON
	k.Binary[program.Equal] = equalNEON
	k.Binary[program.NotEqual] = notEqualNEON
	k.Binary[program.ReLUGrad] = reluGradNEON
	k.Where = whereNEON
	k.update[program.SGD] = sgdNEON
	k.update[program.Momentum] = momentumNEON
	k.update[program.Nesterov] = nesterovNEON
	k.update[program.Adam] = adamNEON
	k.update[program.RMSProp] = rmsPropNEON
	k.expRows = expRowsNEON
}

func expRowsNEON(x, shifts, sums []float32, width int) {
	for i, shift := range shifts {
		row := x[i*width:][:width]
		expRowNEON(row, shift)
		sums[i] = sum(row)
	}
}
