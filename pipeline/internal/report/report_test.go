package report

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipe/pipe/internal/tensor"
)

func TestAnAxisHoldsItsValuesAndTellsItsTicksApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var values []float64
		for _, value := range rapid.SliceOfN(rapid.Float32(), 1, 4).Draw(t, "values") {
			values = append(values, float64(value))
		}
		a := newAxis(append(values, math.NaN(), math.Inf(1)), 0)
		for _, value := range values {
			if place := a.Along(value); !(place >= 0 && place <= 100) {
				t.Fatalf("%v is at %v%% of %v", value, place, a)
			}
		}
		var labels []string
		for _, value := range a.Ticks() {
			labels = append(labels, tick(value))
		}
		if len(labels) < 2 || len(labels) > 8 || len(slices.Compact(slices.Clone(labels))) < len(labels) || slices.Contains(labels, "-0") {
			t.Fatalf("the ticks are %q", labels)
		}
	})
}

func TestShort(t *testing.T) {
	for value, want := range map[float64]string{0.5: "0.5", 1234.4: "1234", 9999.9: "10k", 31030658: "31.03M", -2e9: "-2G", 1e20: "1e+20"} {
		if got := Short(value); got != want {
			t.Errorf("Short(%v) is %s, want %s", value, got, want)
		}
	}
}

func prediction(target []float32, channels int, logits ...float32) Prediction {
	return Prediction{Target: tensor.Of(target, len(target)), Output: tensor.Of(logits, len(logits)/channels, channels)}
}

func TestConfuseReadsEveryKindOfTarget(t *testing.T) {
	c := NewConfusion(nil, new(255))
	c.count(prediction([]float32{2, 255}, 3, 0, 5, 1, 9, 0, 0).classes())      // class numbers, of which one is ignored
	c.count(prediction([]float32{0, 0, 1}, 3, 0, 5, 1).classes())              // one-hot
	c.count(prediction([]float32{1, 1, 1, 0}, 1, 0.1, 0.2, -0.1, 0).classes()) // one channel
	c.count(prediction([]float32{0}, 2, 1, float32(math.NaN())).classes())
	if want := (map[outcome]int{{2, 1}: 2, {1, 1}: 2, {1, 0}: 1, {0, 0}: 1, {0, noClass}: 1}); !maps.Equal(c.counts, want) {
		t.Errorf("the counts are %v, want %v", c.counts, want)
	}
}

func render(t *testing.T, p Page) string {
	t.Helper()
	var html strings.Builder
	if err := p.Write(&html); err != nil {
		t.Fatal(err)
	}
	return html.String()
}

func TestManyClassesGiveTheCommonestMistakes(t *testing.T) {
	c := &Confusion{names: []string{"ant", "bee"}, counts: map[outcome]int{{1, 0}: 7, {0, 1}: 2}}
	for class := range maxClasses + 1 {
		c.counts[outcome{class, class}] = 10
	}
	if got := c.Mistakes().Rows; len(got) != 2 || !slices.Equal(got[0], []string{"bee", "ant", "7"}) {
		t.Errorf("the mistakes are %q", got)
	}
	if html := render(t, Page{Sections: []Section{{Confusion: c}}}); !strings.Contains(html, "mistaken for") {
		t.Errorf("the page has no table of mistakes:\n%s", html)
	}
}

func TestTextIsEscapedAndNoNumberBreaksAPlot(t *testing.T) {
	const text = `"></title></svg><script>`
	series := Series{Name: text}
	series.Add(1, 2)
	series.Add(2, math.Inf(1))
	html := render(t, Page{Title: text, Lead: text, Warning: text, Facts: []Fact{{text, text}}, Sections: []Section{{
		Title: text, Text: text, Code: text,
		Charts:    []Chart{{Title: text, Series: []Series{series, {}}}, {}},
		Intervals: []Intervals{{Mark: math.NaN(), Rows: []Interval{{Name: text, Low: math.NaN()}, {Label: text}}}},
		Bars:      &Bars{Parts: []string{text}, Rows: []Bar{{text, []float64{0}, []string{text}}}},
		Confusion: &Confusion{names: []string{text}, counts: map[outcome]int{{0, 1}: 1}},
		Table:     &Table{Head: []string{text}, Rows: [][]string{{text}}},
		Lists:     []List{{text, []string{text}, []string{text}}},
	}}})
	for _, bad := range []string{"<script", "NaN", "Inf", "ZgotmplZ"} {
		if strings.Contains(html, bad) {
			t.Errorf("the page holds %s:\n%s", bad, html)
		}
	}
}
