package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/schema"
)

// choice is one value at one path of a search.
type choice struct {
	result.Setting
	override schema.Override
}

// axis is a path of a search. It has either choices or a range.
type axis struct {
	path    string
	choices []choice
	numbers *spec.Range
	whole   bool // whether the option takes only whole numbers
}

// search gives the variants of a plan's compare.search. A search with more samples starts with the same variants.
func search(p *spec.Plan, faults *schema.Faults) (variants []draft) {
	section := &p.Spec.Compare
	var axes []axis
	for _, entry := range section.Search {
		axes = append(axes, newAxis(p, entry, faults))
	}
	if len(faults.Errors()) > 0 {
		return nil
	}
	var points [][]choice
	if section.Samples == 0 {
		points = grid(axes)
	} else {
		points = draw(axes, section.Samples, p.Spec.Seed)
	}
	for i, point := range points {
		d := draft{name: fmt.Sprint("variant-", i+1)}
		for _, c := range point {
			d.settings, d.overrides = append(d.settings, c.Setting), append(d.overrides, c.override)
		}
		variants = append(variants, d)
	}
	return variants
}

func newAxis(p *spec.Plan, entry schema.Entry[spec.Candidates], faults *schema.Faults) axis {
	a := axis{path: entry.Name, numbers: entry.Value.Range}
	if _, err := (schema.Raw{}).Override(a.path, entry.Place); err != nil {
		faults.Errorf(entry.Place, "%v", err)
		return a
	}
	for _, value := range entry.Value.Values {
		override, _ := value.Override(a.path, entry.Place) // Only the path can be at fault.
		a.choices = append(a.choices, choice{result.Setting{Path: a.path, Value: value.Text()}, override})
	}
	if r := a.numbers; r != nil && r.Low == math.Trunc(r.Low) && r.High == math.Trunc(r.High) {
		request := p.Request
		request.Overrides = append(slices.Clip(request.Overrides), a.at(r.Low+0.5).override)
		_, err := request.Compile()
		a.whole = err != nil
	}
	return a
}

func (a axis) at(number float64) choice {
	text := strconv.FormatFloat(number, 'g', -1, 64)
	if a.whole {
		text = strconv.FormatFloat(number, 'f', 0, 64)
	}
	override, _ := schema.ParseOverride(a.path + "=" + text) // The path has been checked.
	return choice{result.Setting{Path: a.path, Value: text}, override}
}

// draw rounds a number to about a hundredth of the range, or of itself on a logarithmic scale, so that it can be typed.
func (a axis) draw(random *rand.Rand) choice {
	if a.numbers == nil {
		return a.choices[random.IntN(len(a.choices))]
	}
	low, high, share := a.numbers.Low, a.numbers.High, random.Float64()
	if a.whole {
		high++
	}
	number, scale := low+share*(high-low), high-low
	if a.numbers.Log {
		number = low * math.Pow(high/low, share)
		scale = min(scale, number)
	}
	if a.whole {
		number = math.Floor(number)
	} else {
		number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'f', max(2-int(math.Floor(math.Log10(scale))), 0), 64), 64)
	}
	return a.at(min(max(number, low), a.numbers.High))
}

// grid gives every combination. The last axis changes fastest.
func grid(axes []axis) [][]choice {
	points := [][]choice{nil}
	for _, a := range axes {
		var longer [][]choice
		for _, point := range points {
			for _, c := range a.choices {
				longer = append(longer, append(slices.Clip(point), c))
			}
		}
		points = longer
	}
	return points
}

// draw gives a number of distinct points, or all that there are if those are fewer.
func draw(axes []axis, count int, seed int64) (points [][]choice) {
	const triesPerPoint = 50 // The chance of missing one of a grid's points is then about count/e⁵⁰.
	random, seen := rand.New(rand.NewPCG(uint64(seed), 0)), map[string]bool{}
	for try := 0; try < count*triesPerPoint && len(points) < count; try++ {
		point, key := make([]choice, len(axes)), ""
		for i, a := range axes {
			point[i] = a.draw(random)
			key += point[i].Value + "\n"
		}
		if !seen[key] {
			seen[key], points = true, append(points, point)
		}
	}
	return points
}
