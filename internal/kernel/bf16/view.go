package bf16

import "github.com/pipe/pipe/internal/kernel/gemm"

// view shows a tensor as the matrix that im2col would make of it. It has a row for each position of a window. A row has
// a run of consecutive elements for each tap of the window, with zeros for those that lie outside the tensor.
type view struct {
	axes [4]axis // outermost first
	run  int
}

// axis is how a window slides along one axis. At a position and a tap, it is at first + position·step + tap·dilation.
type axis struct {
	positions, taps       int
	first, step, dilation int
	size, stride          int // of the tensor
}

// whole is an axis that is visited index by index, with one tap.
func whole(size, stride int) axis {
	return axis{positions: size, taps: 1, step: 1, size: size, stride: stride}
}

// matrix views a row-major matrix as itself.
func matrix(rows, cols int) view {
	return view{[4]axis{whole(1, 0), whole(1, 0), whole(1, 0), whole(rows, cols)}, cols}
}

func (v *view) shape() (rows, cols int) {
	rows, cols = 1, v.run
	for _, a := range v.axes {
		rows, cols = rows*a.positions, cols*a.taps
	}
	return rows, cols
}

// joinRuns makes one run of the taps of the last axis if they are adjacent, which matters when there are few channels.
func (v *view) joinRuns() {
	if last := &v.axes[3]; last.dilation == 1 && last.taps > 1 {
		v.run, last.taps = v.run*last.taps, 1
	}
}

// filled is the share of the taps that lie inside the tensor.
func (v *view) filled() float64 {
	share := 1.0
	for _, a := range v.axes {
		inside := 0
		for i := range a.positions * a.taps {
			if at := a.at(i/a.taps, i%a.taps); at >= 0 && at < a.size {
				inside++
			}
		}
		share *= float64(inside) / float64(a.positions*a.taps)
	}
	return share
}

func (a *axis) at(position, tap int) int { return a.first + position*a.step + tap*a.dilation }

// line is the runs of one tap in consecutive rows, as far as they differ only along the last axis.
type line struct {
	rows        int
	origin      int // where the last axis starts in the tensor
	start, step int // of the runs, in elements from origin
	length      int // the elements from origin that are inside the tensor
}

// line starts at a row, and has at most so many.
func (v *view) line(row, tap, most int) line {
	last := &v.axes[3]
	position := row % last.positions
	l := line{
		rows:  min(most, last.positions-position),
		start: last.at(position, tap%last.taps) * last.stride, step: last.step * last.stride, length: last.size * last.stride,
	}
	for i := 2; i >= 0; i-- {
		row, tap = row/v.axes[i+1].positions, tap/v.axes[i+1].taps
		a := &v.axes[i]
		at := a.at(row%a.positions, tap%a.taps)
		if l.origin += at * a.stride; at < 0 || at >= a.size {
			l.length = 0
		}
	}
	return l
}

// gather copies a block of the view of src into rows of dst that start stride apart.
func (r *Routines) gather(dst []uint16, stride int, src []uint16, v *view, rows, cols gemm.Span) {
	for col := 0; col < cols.Len; {
		tap, skipped := (cols.From+col)/v.run, (cols.From+col)%v.run
		width := min(v.run-skipped, cols.Len-col)
		for row := 0; row < rows.Len; {
			l := v.line(rows.From+row, tap, rows.Len-row)
			l.start += skipped
			r.gatherLine(dst[row*stride+col:], stride, src, l, width)
			row += l.rows
		}
		col += width
	}
}

func (r *Routines) gatherLine(dst []uint16, stride int, src []uint16, l line, width int) {
	for row := 0; row < l.rows; {
		to, start := dst[row*stride:], l.start+row*l.step
		if start >= 0 && start+width <= l.length {
			inside := min((l.length-start-width)/l.step+1, l.rows-row)
			r.copyRows(to, src[l.origin+start:], inside, width, stride, l.step)
			row += inside
			continue
		}
		clear(to[:width])
		if from, end := max(start, 0), min(start+width, l.length); from < end {
			copy(to[from-start:], src[l.origin+from:l.origin+end])
		}
		row++
	}
}
