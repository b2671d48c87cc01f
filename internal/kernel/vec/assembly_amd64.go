package vec

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func useAssembly(levels *[isa.Levels]Kernels) {
	for level := isa.AVX2; level <= isa.AVX512; level++ {
		k, wide := &levels[level], level == isa.AVX512
		k.useOpcodes(wide)
		k.useConversions(wide)
		k.useFolds(wide)
		k.useOthers(wide)
	}
}

func pick[T any](wide bool, avx2, avx512 T) T {
	if wide {
		return avx512
	}
	return avx2
}

func (k *Kernels) useOpcodes(wide bool) {
	k.Unary[program.Neg] = pick(wide, negAVX2, negAVX512)
	k.Unary[program.Abs] = pick(wide, absAVX2, absAVX512)
	k.Unary[program.Floor] = pick(wide, floorAVX2, floorAVX512)
	k.Unary[program.Sqrt] = pick(wide, sqrtAVX2, sqrtAVX512)
	k.Unary[program.Exp] = pick(wide, expAVX2, expAVX512)
	k.Unary[program.Log] = pick(wide, logAVX2, logAVX512)
	k.Unary[program.Tanh] = pick(wide, tanhAVX2, tanhAVX512)
	k.Unary[program.Sigmoid] = pick(wide, sigmoidAVX2, sigmoidAVX512)
	k.Unary[program.Softplus] = pick(wide, softplusAVX2, softplusAVX512)
	k.Unary[program.Erf] = pick(wide, erfAVX2, erfAVX512)
	k.Unary[program.Lgamma] = pick(wide, lgammaAVX2, lgammaAVX512)
	k.Unary[program.Digamma] = pick(wide, digammaAVX2, digammaAVX512)
	k.Unary[program.ReLU] = pick(wide, reluAVX2, reluAVX512)
	k.Unary[program.Cos] = withFarCos(pick(wide, nearCosAVX2, nearCosAVX512))
	k.Binary[program.Add] = pick(wide, addAVX2, addAVX512)
	k.Binary[program.Sub] = pick(wide, subAVX2, subAVX512)
	k.Binary[program.Mul] = pick(wide, mulAVX2, mulAVX512)
	k.Binary[program.Div] = pick(wide, divAVX2, divAVX512)
	k.Binary[program.Pow] = pick(wide, powAVX2, powAVX512)
	k.Binary[program.Min] = pick(wide, minAVX2, minAVX512)
	k.Binary[program.Max] = pick(wide, maxAVX2, maxAVX512)
	k.Binary[program.Less] = pick(wide, lessAVX2, lessAVX512)
	k.Binary[program.LessEqual] = pick(wide, lessEqualAVX2, lessEqualAVX512)
	k.Binary[program.Equal] = pick(wide, equalAVX2, equalAVX512)
	k.Binary[program.NotEqual] = pick(wide, notEqualAVX2, notEqualAVX512)
	k.Binary[program.ReLUGrad] = pick(wide, gateAVX2, gateAVX512)
	k.Where = pick(wide, whereAVX2, whereAVX512)
	k.chain = pick(wide, chainAVX2, chainAVX512)
}

// withFarCos completes a cosine that hands back, unchanged, the arguments that are too large for it to reduce.
func withFarCos(near func(dst, a []float32)) func(dst, a []float32) {
	return func(dst, a []float32) {
		near(dst, a)
		for i, v := range dst {
			if v < -2 || v > 2 {
				dst[i] = float32(math.Cos(float64(v)))
			}
		}
	}
}

func (k *Kernels) useConversions(wide bool) {
	k.widen[tensor.Bool] = pick(wide, widenUint8AVX2, widenUint8AVX512)
	k.widen[tensor.Uint8] = pick(wide, widenUint8AVX2, widenUint8AVX512)
	k.widen[tensor.Int8] = pick(wide, widenInt8AVX2, widenInt8AVX512)
	k.widen[tensor.Uint16] = pick(wide, widenUint16AVX2, widenUint16AVX512)
	k.widen[tensor.Int16] = pick(wide, widenInt16AVX2, widenInt16AVX512)
	k.widen[tensor.Int32] = pick(wide, widenInt32AVX2, widenInt32AVX512)
	k.widen[tensor.Float16] = pick(wide, widenFloat16AVX2, widenFloat16AVX512)
	k.widen[tensor.BFloat16] = pick(wide, widenBFloat16AVX2, widenBFloat16AVX512)
	k.widen[tensor.Int64] = pick(wide, nil, widenInt64AVX512)
	k.narrow[tensor.Bool] = pick(wide, narrowBoolAVX2, narrowBoolAVX512)
	k.narrow[tensor.Uint8] = pick(wide, narrowUint8AVX2, narrowUint8AVX512)
	k.narrow[tensor.Int32] = pick(wide, narrowInt32AVX2, narrowInt32AVX512)
	k.narrow[tensor.Float16] = pick(wide, narrowFloat16AVX2, narrowFloat16AVX512)
	k.narrow[tensor.BFloat16] = pick(wide, narrowBFloat16AVX2, narrowBFloat16AVX512)
}

func (k *Kernels) useFolds(wide bool) {
	k.foldRuns[program.Sum] = pick(wide, sumRunsAVX2, sumRunsAVX512)
	k.foldRuns[program.Largest] = pick(wide, largestRunsAVX2, largestRunsAVX512)
	k.foldRuns[program.Smallest] = pick(wide, smallestRunsAVX2, smallestRunsAVX512)
	k.foldColumns[program.Sum] = pick(wide, sumColumnsAVX2, sumColumnsAVX512)
	k.foldColumns[program.Largest] = pick(wide, largestColumnsAVX2, largestColumnsAVX512)
	k.foldColumns[program.Smallest] = pick(wide, smallestColumnsAVX2, smallestColumnsAVX512)
	k.foldColumns[program.ArgMax] = pick(wide, argMaxColumnsAVX2, argMaxColumnsAVX512)
}

func (k *Kernels) useOthers(wide bool) {
	k.fill = pick(wide, fillAVX2, fillAVX512)
	k.scaleAdd = pick(wide, scaleAddAVX2, scaleAddAVX512)
	k.scaleAddBytes = pick(wide, scaleAddBytesAVX2, scaleAddBytesAVX512)
	k.mulAdd = pick(wide, mulAddAVX2, mulAddAVX512)
	k.clip = pick(wide, clipAVX2, clipAVX512)
	k.lerp = pick(wide, lerpAVX2, lerpAVX512)
	k.copyRows = pick(wide, copyRowsAVX2, copyRowsAVX512)
	k.fillRows = pick(wide, fillRowsAVX2, fillRowsAVX512)
	k.transpose = pick(wide, transposeAVX2, transposeAVX512)
	k.mix = pick(wide, mixAVX2, mixAVX512)
	k.maxPool = pick(wide, maxPoolAVX2, maxPoolAVX512)
	k.avgPool = pick(wide, avgPoolAVX2, avgPoolAVX512)
	k.maxPoolGrad = pick(wide, maxPoolGradAVX2, maxPoolGradAVX512)
	k.avgPoolGrad = pick(wide, avgPoolGradAVX2, avgPoolGradAVX512)
	k.uniform = pick(wide, uniformAVX2, uniformAVX512)
	k.dither = pick(wide, ditherAVX2, ditherAVX512)
	k.update[program.SGD] = pick(wide, sgdAVX2, sgdAVX512)
	k.update[program.Momentum] = pick(wide, momentumAVX2, momentumAVX512)
	k.update[program.Nesterov] = pick(wide, nesterovAVX2, nesterovAVX512)
	k.update[program.Adam] = pick(wide, adamAVX2, adamAVX512)
	k.update[program.RMSProp] = pick(wide, rmsPropAVX2, rmsPropAVX512)
}
