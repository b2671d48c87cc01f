package conv

import "github.com/pipe/pipe/internal/kernel/isa"

func hasTransforms(level isa.Level) bool { return level != isa.Portable }

// The calls here are direct because a call through a table would move each transform to the heap.

func (t *transform) runVectors(level isa.Level, d direction, from, to int) {
	if level == isa.AVX512 {
		t.runAVX512(d, from, to)
	} else {
		t.runAVX2(d, from, to)
	}
}

func (t *transform) runAVX512(d direction, from, to int) {
	switch d {
	case fromInput:
		inputToPointsAVX512(t, from, to)
	case fromGrad:
		gradToPointsAVX512(t, from, to)
	case fromKernel:
		kernelToPointsAVX512(t, from, to)
	case toOutput:
		pointsToOutputAVX512(t, from, to)
	case toKernel:
		pointsToKernelAVX512(t, from, to)
	}
}

func (t *transform) runAVX2(d direction, from, to int) {
	switch d {
	case fromInput:
		inputToPointsAVX2(t, from, to)
	case fromGrad:
		gradToPointsAVX2(t, from, to)
	case fromKernel:
		kernelToPointsAVX2(t, from, to)
	case toOutput:
		pointsToOutputAVX2(t, from, to)
	case toKernel:
		pointsToKernelAVX2(t, from, to)
	}
}
