package nifti

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Grid says where a file's voxels lie in the scanner's space, and in which order they are stored.
type Grid struct {
	fields header2
	stored [3]int        // the lengths of the file's axes, the fastest first
	affine [3][4]float64 // from a stored voxel's indices to mm

	// Each of the file's axes runs along one of depth, height and width, forwards or backwards.
	along    [3]int
	backward [3]bool
}

// PlainGrid is the grid of a volume that has no place in space. Its voxels are cubes of 1 mm.
func PlainGrid(size [3]int) Grid {
	fields := header2{Size: size1, PixDim: [8]float64{1, 1, 1, 1}, SCode: 2, SForm: [3][4]float64{{1}, {0, 1}, {0, 0, 1}}}
	return Grid{fields: fields, stored: [3]int{size[2], size[1], size[0]}, affine: fields.SForm, along: [3]int{2, 1, 0}}
}

func newGrid(fields header2, stored [3]int) (Grid, error) {
	g := Grid{fields: fields, stored: stored, affine: fields.SForm}
	if fields.SCode <= 0 {
		g.affine = fields.qform()
	}
	millimetres := cmp.Or(map[int32]float64{1: 1000, 3: 0.001}[fields.Units&7], 1)
	for i := range 12 {
		g.affine[i/4][i%4] *= millimetres
	}
	return g, g.orient()
}

// qform is the affine of the quaternion. If the file has none, it only scales by the voxels' sizes.
func (h *header2) qform() (affine [3][4]float64) {
	var b, c, d float64
	zooms := [3]float64{cmp.Or(math.Abs(h.PixDim[1]), 1), cmp.Or(math.Abs(h.PixDim[2]), 1), cmp.Or(math.Abs(h.PixDim[3]), 1)}
	if h.QCode > 0 {
		b, c, d = h.Quaternion[0], h.Quaternion[1], h.Quaternion[2]
		if affine[0][3], affine[1][3], affine[2][3] = h.Origin[0], h.Origin[1], h.Origin[2]; h.PixDim[0] < 0 {
			zooms[2] = -zooms[2]
		}
	}
	a := 0.0 // for a half turn, where rounding leaves a small rest of either sign
	if rest := 1 - b*b - c*c - d*d; rest > 4e-7 {
		a = math.Sqrt(rest)
	}
	norm := a*a + b*b + c*c + d*d
	for row, turned := range [3][3]float64{
		{a*a + b*b - c*c - d*d, 2 * (b*c - a*d), 2 * (b*d + a*c)},
		{2 * (b*c + a*d), a*a + c*c - b*b - d*d, 2 * (c*d - a*b)},
		{2 * (b*d - a*c), 2 * (c*d + a*b), a*a + d*d - b*b - c*c},
	} {
		for axis, v := range turned {
			affine[row][axis] = v / norm * zooms[axis]
		}
	}
	return affine
}

var errSingular = errors.New("its affine is singular or not finite, so its voxels have no place in space; correct the sform or the qform in its header")

// step is the distance between neighbours along one of the file's axes.
func (g *Grid) step(axis int) float64 {
	return math.Hypot(math.Hypot(g.affine[0][axis], g.affine[1][axis]), g.affine[2][axis])
}

// orient takes the rotation that is nearest to the affine, and pairs the file's axes with those of space, the clearest pair first.
func (g *Grid) orient() error {
	directions := mat.NewDense(3, 3, nil)
	for row := range 3 {
		for axis := range 3 {
			v := g.affine[row][axis] / g.step(axis)
			if math.IsNaN(v+0*g.affine[row][3]) || math.IsInf(g.step(axis), 0) {
				return errSingular
			}
			directions.Set(row, axis, v)
		}
	}
	var svd mat.SVD
	if !svd.Factorize(directions, mat.SVDFull) || svd.Values(nil)[2] < 1e-6 {
		return errSingular
	}
	var u, v, rotation mat.Dense
	svd.UTo(&u)
	svd.VTo(&v)
	rotation.Mul(&u, v.T())

	rows := []int{0, 1, 2}
	nearest := func(axis int) int {
		return slices.MaxFunc(rows, func(a, b int) int { return cmp.Compare(math.Abs(rotation.At(a, axis)), math.Abs(rotation.At(b, axis))) })
	}
	clarity := func(axis int) float64 { return math.Abs(rotation.At(nearest(axis), axis)) }
	for _, axis := range slices.SortedStableFunc(slices.Values(rows), func(a, b int) int { return cmp.Compare(clarity(b), clarity(a)) }) {
		row := nearest(axis)
		g.along[axis], g.backward[axis] = 2-row, rotation.At(row, axis) < 0
		rows = slices.DeleteFunc(rows, func(other int) bool { return other == row })
	}
	return nil
}

// Size is the depth, the height and the width.
func (g *Grid) Size() (size [3]int) {
	for axis, along := range g.along {
		size[along] = g.stored[axis]
	}
	return size
}

// Spacing is the size of a voxel along the depth, the height and the width, in mm.
func (g *Grid) Spacing() (spacing [3]float64) {
	for axis, along := range g.along {
		spacing[along] = g.step(axis)
	}
	return spacing
}

// Distance is how far apart two grids of one Size put the same voxel, at most, in mm.
func (g *Grid) Distance(other *Grid) (most float64) {
	for corner := range 8 {
		a, b := g.corner(corner), other.corner(corner)
		most = max(most, math.Hypot(math.Hypot(a[0]-b[0], a[1]-b[1]), a[2]-b[2]))
	}
	return most
}

// corner gives the place of a voxel that has a bit set for each of depth, height and width along which it is the last.
func (g *Grid) corner(bits int) (place [3]float64) {
	for row := range place {
		place[row] = g.affine[row][3]
		for axis, along := range g.along {
			if last := bits>>along&1 == 1; last != g.backward[axis] {
				place[row] += g.affine[row][axis] * float64(g.stored[axis]-1)
			}
		}
	}
	return place
}

// eachRow visits the rows of the file's fastest axis in order. It gives the place of a row's first voxel among those
// of the volume, and the distance to its next.
func (g *Grid) eachRow(visit func(first, step int) error) error {
	size, origin := g.Size(), 0
	var steps [3]int
	for axis, along := range g.along {
		if steps[axis] = [3]int{size[1] * size[2], size[2], 1}[along]; g.backward[axis] {
			origin, steps[axis] = origin+steps[axis]*(g.stored[axis]-1), -steps[axis]
		}
	}
	for k := range g.stored[2] {
		for j := range g.stored[1] {
			if err := visit(origin+k*steps[2]+j*steps[1], steps[0]); err != nil {
				return err
			}
		}
	}
	return nil
}
