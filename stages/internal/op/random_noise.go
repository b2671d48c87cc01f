package op

import (
	"fmt"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomNoise struct {
	Std float64 `spec:"std,required" min:"0" doc:"The noise's standard deviation. For uint8 and uint16, which keep their type, it is a share of white."`
	Destination
	Chance
	Target
}

func (*randomNoise) traits() trait { return isRandom }

func (r *randomNoise) output(in sample.Field) (tensor.Type, error) {
	if w := white(in.Type.DType); w > 1 && r.Std > 1 {
		return tensor.Type{}, fmt.Errorf("takes std as a share of white for %v; write %v/%v", in.Type.DType, r.Std, w)
	}
	return colorOutput(in.Type), nil
}

func (r *randomNoise) outputRange(s site, in sample.Range) sample.Range {
	const farthest = 8.3 // No draw of Key.Normal lies more deviations than this from 0.
	dtype := s.step.in.Type.DType
	std := r.Std * white(dtype)
	switch {
	case white(dtype) > 1 && in.Basis == sample.Pixels:
		return in.Including(0, white(dtype))
	case white(dtype) > 1:
		return in.Exceeded(farthest*std).Clamped(0, white(dtype))
	case s.unscaledPicture(in) && isFraction(std):
		return s.warnOfScale(in, "random_noise with a std of %v changes almost nothing: for %v it is an amount, not a share of white; "+
			"move it after the rescale, or write %.4g", std, dtype, std*in.Magnitude())
	case scaledDown(in) && std > 2*(in.High-in.Low):
		return s.warnOfScale(in, "random_noise with a std of %v drowns the picture; write a share of that range, such as %[1]v/255", std)
	}
	return in.Exceeded(farthest * std)
}

func (r *randomNoise) newNode(in sample.Field) node {
	return &noiseNode{std: r.Std * white(in.Type.DType)}
}

// noiseNode draws by each element's position, so it does not matter in which runs the elements are read.
type noiseNode struct {
	pointwise
	std    float64
	key    random.Key
	result floatResult
}

func (n *noiseNode) bind(b binding) error {
	n.key, n.result.dtype = b.key, b.out.DType
	return n.pointwise.bind(b)
}

func (n *noiseNode) read(dst []byte, from int) []byte {
	values := n.result.floats(dst)
	for i, v := range n.in.floats(from, len(values)) {
		values[i] = v + float32(n.std*n.key.Normal(from+i))
	}
	return n.result.store(dst, values)
}
