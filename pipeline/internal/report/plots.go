package report

import (
	"math"
	"slices"
)

// Chart plots series of points.
type Chart struct {
	Title, XLabel string
	Series        []Series
	// Scatter puts both axes on one scale, and draws the diagonal. Otherwise x is a count, and lines join the points.
	Scatter bool
}

// Series is points of one colour.
type Series struct {
	Name   string
	Points []Point
}

// Point is one value of a Series.
type Point struct{ X, Y float64 }

// Add appends a point, unless a coordinate is NaN or infinite.
func (s *Series) Add(x, y float64) {
	if finite(x) && finite(y) {
		s.Points = append(s.Points, Point{x, y})
	}
}

// Axes gives the horizontal axis and the vertical one.
func (c Chart) Axes() (axes struct{ X, Y Axis }) {
	var xs, ys []float64
	for _, s := range c.Series {
		for _, p := range s.Points {
			xs, ys = append(xs, p.X), append(ys, p.Y)
		}
	}
	if axes.X, axes.Y = newAxis(xs, 1), newAxis(ys, 0); c.Scatter {
		axes.X = newAxis(slices.Concat(xs, ys), 0)
		axes.Y = axes.X
	}
	return axes
}

// Intervals plots estimates on one axis, each in a row with what it was estimated from.
type Intervals struct {
	Title string
	Mark  float64 // gets a line through all rows; NaN for none
	Rows  []Interval
}

// Interval is one row of Intervals. With no limits known, Low and High are the Estimate.
type Interval struct {
	Name, Label         string
	Estimate, Low, High float64
	Trials              []float64
}

// Drawn reports whether the row has finite limits, and so can be drawn.
func (i Interval) Drawn() bool { return finite(i.Low) && finite(i.High) }

// Marked reports whether there is a Mark.
func (p Intervals) Marked() bool { return !math.IsNaN(p.Mark) }

// Axis spans all that is drawn.
func (p Intervals) Axis() Axis {
	values := []float64{p.Mark}
	for _, row := range p.Rows {
		values = append(append(values, row.Low, row.High), row.Trials...)
	}
	return newAxis(values, 0)
}

// Bars shows how wholes divide into the same parts.
type Bars struct {
	Parts []string
	Rows  []Bar
}

// Bar is one whole, with a value and a label for each part.
type Bar struct {
	Name   string
	Values []float64
	Labels []string
}

// Segment is a stretch of a Bar.
type Segment struct{ Start, Width float64 }

// Segments gives the place of each part, in percent.
func (b Bar) Segments() []Segment {
	total := 0.0
	for _, value := range b.Values {
		total += value
	}
	segments, start := make([]Segment, len(b.Values)), 0.0
	for i, value := range b.Values {
		if total > 0 {
			segments[i] = Segment{share(start, total), share(value, total)}
		}
		start += value
	}
	return segments
}
