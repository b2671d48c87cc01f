package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// Confusion counts how often each class was taken for each other.
type Confusion struct {
	names  []string // of the classes, where known
	ignore *int
	counts map[outcome]int
	token  func(ids []int32) string // gives the names, if the classes are tokens
}

// NewConfusion starts a count that leaves out targets of the class to ignore. Either argument may be nil.
func NewConfusion(names []string, ignore *int) *Confusion {
	return &Confusion{names: names, ignore: ignore, counts: map[outcome]int{}}
}

func (c *Confusion) ignores(class int32) bool { return c.ignore != nil && int(class) == *c.ignore }

// count counts the class of a sample, or of each of its pixels.
func (c *Confusion) count(actual, predicted []int32) {
	// Neighbouring pixels mostly agree, so each stretch of them is one update of the map.
	for from, to := 0, 0; from < len(actual); from = to {
		for to < len(actual) && actual[to] == actual[from] && predicted[to] == predicted[from] {
			to++
		}
		if !c.ignores(actual[from]) {
			c.counts[outcome{int(actual[from]), int(predicted[from])}] += to - from
		}
	}
}

type outcome struct{ Actual, Predicted int }

// Beyond maxClasses a matrix cannot be read, and the commonest mistakes take its place.
const (
	maxClasses  = 24
	maxMistakes = 12
)

// Named reports whether the classes have names.
func (c *Confusion) Named() bool { return c.names != nil }

// Name gives a class's name, or else its number.
func (c *Confusion) Name(class int) string {
	if class >= 0 && class < len(c.names) {
		return c.names[class]
	}
	if class == noClass {
		return "NaN"
	}
	if c.token != nil && class >= 0 {
		return strconv.Quote(c.token([]int32{int32(class)}))
	}
	return strconv.Itoa(class)
}

// Classes lists those that occur, or none if they are too many for a matrix.
func (c *Confusion) Classes() []int {
	present := map[int]bool{}
	for o := range c.counts {
		present[o.Actual], present[o.Predicted] = true, true
	}
	if len(present) > maxClasses {
		return nil
	}
	return slices.Sorted(maps.Keys(present))
}

// scores has one for each class that occurs, in order.
func (c *Confusion) scores() (scores []classScore) {
	byClass := map[int]classScore{}
	for o, n := range c.counts {
		s := byClass[o.Actual]
		if s.actual += n; o.Actual == o.Predicted {
			s.right += n
		}
		byClass[o.Actual] = s
		s = byClass[o.Predicted]
		s.predicted += n
		byClass[o.Predicted] = s
	}
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		s := byClass[class]
		s.name = c.Name(class)
		scores = append(scores, s)
	}
	return scores
}

// Cell is one count of a matrix.
type Cell struct {
	Count   int
	Percent float64 // of its row
	Right   bool
}

// Row gives the predictions for one actual class.
func (c *Confusion) Row(actual int) []Cell {
	var cells []Cell
	total := 0
	for _, predicted := range c.Classes() {
		count := c.counts[outcome{actual, predicted}]
		cells, total = append(cells, Cell{Count: count, Right: predicted == actual}), total+count
	}
	for i := range cells {
		cells[i].Percent = share(float64(cells[i].Count), float64(max(total, 1)))
	}
	return cells
}

// Mistakes lists the commonest wrong predictions.
func (c *Confusion) Mistakes() *Table {
	wrong := slices.DeleteFunc(slices.Collect(maps.Keys(c.counts)), func(o outcome) bool { return o.Actual == o.Predicted })
	slices.SortFunc(wrong, func(a, b outcome) int {
		return cmp.Or(c.counts[b]-c.counts[a], a.Actual-b.Actual, a.Predicted-b.Predicted)
	})
	t := &Table{Head: []string{"actual", "mistaken for", "times"}, Numbers: 2}
	for _, o := range wrong[:min(len(wrong), maxMistakes)] {
		t.Add(c.Name(o.Actual), c.Name(o.Predicted), strconv.Itoa(c.counts[o]))
	}
	return t
}
