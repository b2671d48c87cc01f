package op

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomBlur struct {
	Lower float64 `spec:"lower,required" min:"0" max:"1000" doc:"The least standard deviation of the Gaussian, in pixels."`
	Upper float64 `spec:"upper,required" min:"0" max:"1000" doc:"The greatest standard deviation."`
	Chance
	Target
}

func (*randomBlur) traits() trait               { return isRandom | keepsRange | takesVolumes }
func (r *randomBlur) newNode(sample.Field) node { return &blurNode{options: r} }

func (*randomBlur) prepare(s site) bool {
	if in := s.step.in; isClassNumbers(in) {
		s.compiler.Faults.NamedWarnf(warning.BlendedMask, s.op.Place, "random_blur blends the class numbers of %q into others; leave it out of field", in.Name)
	}
	return true
}

func (r *randomBlur) output(in sample.Field) (tensor.Type, error) {
	if err := checkOrder(r.Lower, r.Upper); err != nil {
		return tensor.Type{}, err
	}
	return sameSpace(in, colorOutput(in.Type))
}

// blurRadius is how many pixels a Gaussian reaches to each side.
func blurRadius(sigma float64) int { return int(math.Ceil(3 * sigma)) }

// blurNode blurs along the depth of a volume, down the columns, and then along one row. Each is a running mean that starts at the centre and takes
// in the taps at −1, 1, −2, 2 and so on.
type blurNode struct {
	rowwise
	options *randomBlur
	shares  []float32 // each tap's share of the weight so far
	padded  sample.Scratch
	sheet   sample.Scratch // one plane of a volume, blurred along the depth
	blurred int            // which plane that is
	result  floatResult
}

// tapOffset gives the position of the tap whose share has the index i.
func tapOffset(i int) int { return (i/2 + 1) * (i%2*2 - 1) }

func (n *blurNode) bind(b binding) error {
	n.start(b, n)
	n.in.materialize() // Each of its rows is read several times.
	n.result.dtype, n.blurred = b.out.DType, -1
	// Memory is sized for the widest blur, so that no later draw allocates.
	widest := blurRadius(n.options.Upper)
	n.shares = slices.Grow(n.shares[:0], 2*widest)
	n.padded.Floats((n.from.width + 2*widest) * n.from.channels)
	sigma, total := uniform(n.options.Lower, n.options.Upper, b.key), 1.0
	for i := range 2 * blurRadius(sigma) {
		distance := float64(tapOffset(i)) / sigma
		weight := math.Exp(-distance * distance / 2)
		total += weight
		n.shares = append(n.shares, float32(weight/total))
	}
	return nil
}

func (n *blurNode) row(dst []byte, y, x int) []byte {
	out, channels, radius := n.result.floats(dst), n.from.channels, len(n.shares)/2
	// padded holds the columns from left to right, of which those from first to end lie inside the image.
	left, right := x-radius, x+len(out)/channels+radius
	first, end := max(left, 0), min(right, n.from.width)
	padded := n.padded.Floats((right - left) * channels)
	from := func(column int) []float32 { return padded[(column-left)*channels:] }

	inside := from(first)[:(end-first)*channels]
	copy(inside, n.planeRow(y, first, len(inside)))
	for i, share := range n.shares {
		vec.Lerp(inside, inside, n.planeRow(mirror(y+tapOffset(i), n.from.height), first, len(inside)), share)
	}
	for _, outside := range [2]interval{{left, first - left}, {end, right - end}} {
		for column := outside.first; column < outside.first+outside.n; column++ {
			copy(from(column)[:channels], from(mirror(column, n.from.width)))
		}
	}
	copy(out, from(x))
	for i, share := range n.shares {
		vec.Lerp(out, out, from(x+tapOffset(i)), share)
	}
	return n.result.store(dst, out)
}

// planeRow gives some elements of a row of the current plane.
func (n *blurNode) planeRow(y, x, length int) []float32 {
	if !n.from.volume {
		return n.in.floats(n.from.at(y, x), length)
	}
	sheet := n.sheet.Floats(n.from.at(n.from.height, 0))
	if n.blurred != n.plane {
		n.blurred = n.plane
		copy(sheet, n.in.floats(n.plane*len(sheet), len(sheet)))
		for i, share := range n.shares {
			vec.Lerp(sheet, sheet, n.in.floats(mirror(n.plane+tapOffset(i), n.from.depth)*len(sheet), len(sheet)), share)
		}
	}
	return sheet[n.from.at(y, x):][:length]
}

// mirror reflects a position into an axis of n pixels, without repeating the pixel at the edge.
func mirror(i, n int) int {
	period := max(2*(n-1), 1)
	i = max(i, -i) % period
	return min(i, period-i)
}
