package vec

import (
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func useAssembly(levels *[isa.Levels]Kernels) {
	for level := isa.AVX2; level <= isa.AVX512; level++ {
		k, avx512 := &levels[level], level == isa.AVX512
		k.useOpcodes(avx512)
		k.useConversions(avx512)
		k.useFolds(avx512)
		k.useOthers(avx512)
	}
}

func pick[T any](hasAVX512 bool, avx2, avx512 T) T {
	if hasAVX512 {
		return avx512
	}
	return avx2
}

func (k *Kernels) useOpcodes(avx512 bool) {
	k.Unary[program.Neg] = pick(avx512, negAVX2, negAVX512)
	k.Unary[program.Abs] = pick(avx512, absAVX2, absAVX512)
	k.Unary[program.Floor] = pick(avx512, floorAVX2, floorAVX512)
	k.Unary[program.Sqrt] = pick(avx512, sqrtAVX2, sqrtAVX512)
	k.Unary[program.Exp] = pick(avx512, expAVX2, expAVX512)
	k.Unary[program.Log] = pick(avx512, logAVX2, logAVX512)
	k.Unary[program.Tanh] = pick(avx512, tanhAVX2, tanhAVX512)
	k.Unary[program.Sigmoid] = pick(avx512, sigmoidAVX2, sigmoidAVX512)
	k.Unary[program.Softplus] = pick(avx512, softplusAVX2, softplusAVX512)
	k.Unary[program.Erf] = pick(avx512, erfAVX2, erfAVX512)
	k.Unary[program.GELU] = pick(avx512, geluAVX2, geluAVX512)
	k.Unary[program.GELUSlope] = pick(avx512, geluSlopeAVX2, geluSlopeAVX512)
	k.Unary[program.SiLU] = pick(avx512, siluAVX2, siluAVX512)
	k.Unary[program.SiLUSlope] = pick(avx512, siluSlopeAVX2, siluSlopeAVX512)
	k.Unary[program.Lgamma] = pick(avx512, lgammaAVX2, lgammaAVX512)
	k.Unary[program.Digamma] = pick(avx512, digammaAVX2, digammaAVX512)
	k.Unary[program.ReLU] = pick(avx512, reluAVX2, reluAVX512)
	k.Unary[program.Cos] = withFarCos(pick(avx512, nearCosAVX2, nearCosAVX512))
	k.Binary[program.Add] = pick(avx512, addAVX2, addAVX512)
	k.Binary[program.Sub] = pick(avx512, subAVX2, subAVX512)
	k.Binary[program.Mul] = pick(avx512, mulAVX2, mulAVX512)
	k.Binary[program.Div] = pick(avx512, divAVX2, divAVX512)
	k.Binary[program.Pow] = pick(avx512, powAVX2, powAVX512)
	k.Binary[program.Min] = pick(avx512, minAVX2, minAVX512)
	k.Binary[program.Max] = pick(avx512, maxAVX2, maxAVX512)
	k.Binary[program.Less] = pick(avx512, lessAVX2, lessAVX512)
	k.Binary[program.LessEqual] = pick(avx512, lessEqualAVX2, lessEqualAVX512)
	k.Binary[program.Equal] = pick(avx512, equalAVX2, equalAVX512)
	k.Binary[program.NotEqual] = pick(avx512, notEqualAVX2, notEqualAVX512)
	k.Binary[program.ReLUGrad] = pick(avx512, reluGradAVX2, reluGradAVX512)
	k.Where = pick(avx512, whereAVX2, whereAVX512)
	k.chain = pick(avx512, chainAVX2, chainAVX512)
}

func (k *Kernels) useConversions(avx512 bool) {
	k.toFloat32[tensor.Bool] = pick(avx512, fromUint8AVX2, fromUint8AVX512)
	k.toFloat32[tensor.Uint8] = pick(avx512, fromUint8AVX2, fromUint8AVX512)
	k.toFloat32[tensor.Int8] = pick(avx512, fromInt8AVX2, fromInt8AVX512)
	k.toFloat32[tensor.Uint16] = pick(avx512, fromUint16AVX2, fromUint16AVX512)
	k.toFloat32[tensor.Int16] = pick(avx512, fromInt16AVX2, fromInt16AVX512)
	k.toFloat32[tensor.Int32] = pick(avx512, fromInt32AVX2, fromInt32AVX512)
	k.toFloat32[tensor.Float16] = pick(avx512, fromFloat16AVX2, fromFloat16AVX512)
	k.toFloat32[tensor.BFloat16] = pick(avx512, fromBFloat16AVX2, fromBFloat16AVX512)
	k.toFloat32[tensor.Int64] = pick(avx512, nil, fromInt64AVX512)
	k.fromFloat32[tensor.Bool] = pick(avx512, toBoolAVX2, toBoolAVX512)
	k.fromFloat32[tensor.Uint8] = pick(avx512, toUint8AVX2, toUint8AVX512)
	k.fromFloat32[tensor.Int32] = pick(avx512, toInt32AVX2, toInt32AVX512)
	k.fromFloat32[tensor.Float16] = pick(avx512, toFloat16AVX2, toFloat16AVX512)
	k.fromFloat32[tensor.BFloat16] = pick(avx512, toBFloat16AVX2, toBFloat16AVX512)
}

func (k *Kernels) useFolds(avx512 bool) {
	k.foldRuns[program.Sum] = pick(avx512, sumRunsAVX2, sumRunsAVX512)
	k.foldRuns[program.Largest] = pick(avx512, largestRunsAVX2, largestRunsAVX512)
	k.foldRuns[program.Smallest] = pick(avx512, smallestRunsAVX2, smallestRunsAVX512)
	k.foldColumns[program.Sum] = pick(avx512, sumColumnsAVX2, sumColumnsAVX512)
	k.foldColumns[program.Largest] = pick(avx512, largestColumnsAVX2, largestColumnsAVX512)
	k.foldColumns[program.Smallest] = pick(avx512, smallestColumnsAVX2, smallestColumnsAVX512)
	k.foldColumns[program.ArgMax] = pick(avx512, argMaxColumnsAVX2, argMaxColumnsAVX512)
}

func (k *Kernels) useOthers(avx512 bool) {
	k.fill = pick(avx512, fillAVX2, fillAVX512)
	k.scaleAdd = pick(avx512, scaleAddAVX2, scaleAddAVX512)
	k.scaleAddBytes = pick(avx512, scaleAddBytesAVX2, scaleAddBytesAVX512)
	k.mulAdd = pick(avx512, mulAddAVX2, mulAddAVX512)
	k.addDeviations = pick(avx512, addDeviationsAVX2, addDeviationsAVX512)
	k.clip = pick(avx512, clipAVX2, clipAVX512)
	k.lerp = pick(avx512, lerpAVX2, lerpAVX512)
	k.copyRows = pick(avx512, copyRowsAVX2, copyRowsAVX512)
	k.fillRows = pick(avx512, fillRowsAVX2, fillRowsAVX512)
	k.transpose = pick(avx512, transposeAVX2, transposeAVX512)
	k.weightedSum = pick(avx512, weightedSumAVX2, weightedSumAVX512)
	k.expRows = pick(avx512, expRowsAVX2, expRowsAVX512)
	k.scaleRows = pick(avx512, scaleRowsAVX2, scaleRowsAVX512)
	k.maxPool = pick(avx512, maxPoolAVX2, maxPoolAVX512)
	k.avgPool = pick(avx512, avgPoolAVX2, avgPoolAVX512)
	k.maxPoolGrad = pick(avx512, maxPoolGradAVX2, maxPoolGradAVX512)
	k.avgPoolGrad = pick(avx512, avgPoolGradAVX2, avgPoolGradAVX512)
	k.uniform = pick(avx512, uniformAVX2, uniformAVX512)
	k.roundStochastically = pick(avx512, roundStochasticallyAVX2, roundStochasticallyAVX512)
	k.update[program.SGD] = pick(avx512, sgdAVX2, sgdAVX512)
	k.update[program.Momentum] = pick(avx512, momentumAVX2, momentumAVX512)
	k.update[program.Nesterov] = pick(avx512, nesterovAVX2, nesterovAVX512)
	k.update[program.Adam] = pick(avx512, adamAVX2, adamAVX512)
	k.update[program.RMSProp] = pick(avx512, rmsPropAVX2, rmsPropAVX512)
}
