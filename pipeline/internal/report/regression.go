package report

import (
	"math"
	"path"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/sheet"
)

// regression is the analysis of a model whose outputs are values like its target's.
type regression struct {
	task   Task
	points Series // every stride'th pair of values
	stride int
	seen   int
	worst  ranking[[]string]
	first  [][]sheet.Sample // the input, the target and the output
}

// The most points that are drawn, and the most samples that are drawn as pictures.
const (
	maxPoints   = 1000
	maxPictures = 4
)

func (r *regression) add(p Prediction) {
	p.Output, p.Target = p.Output.Clone(), p.Target.Clone()
	outputs, targets := p.Output.Float32s(), p.Target.Float32s()
	if r.task.Unscale != nil {
		r.task.Unscale(outputs)
		r.task.Unscale(targets)
	}
	squares := 0.0
	for i, target := range targets {
		r.plot(float64(target), float64(outputs[i]))
		squares += math.Pow(float64(outputs[i]-target), 2)
	}
	rms := math.Sqrt(squares / float64(len(targets)))
	r.worst.offer(rms, func() []string {
		if len(targets) == 1 {
			return []string{p.Name, Short(float64(targets[0])), Short(float64(outputs[0])), Short(float64(outputs[0] - targets[0]))}
		}
		return []string{p.Name, Short(rms)}
	})
	if r.task.Picture && len(p.Output.Shape) >= max(len(p.Input.Shape), 3) && len(r.first) < maxPictures {
		p.Target.Shape = p.Output.Shape
		var cells []sheet.Sample
		for _, image := range []tensor.Tensor{p.Input, p.Target, p.Output} {
			cells = append(cells, frame(image, tensor.Tensor{}).cell(path.Base(p.Name), image))
		}
		r.first = append(r.first, cells)
	}
}

// plot keeps values at even intervals, which covers every sample. Whenever there are too many, it drops two in three.
// That is no power of 2, so it does not keep meeting one column of an image.
func (r *regression) plot(target, output float64) {
	if r.seen++; (r.seen-1)%max(r.stride, 1) != 0 {
		return
	}
	if r.points.Add(target, output); len(r.points.Points) == maxPoints {
		var kept []Point
		for three := range slices.Chunk(r.points.Points, 3) {
			kept = append(kept, three[0])
		}
		r.points.Points, r.stride = kept, 3*max(r.stride, 1)
	}
}

func (r *regression) sections() ([]Section, error) {
	lead := Section{Charts: []Chart{{Title: "Predicted against actual", XLabel: "actual", Series: []Series{r.points}, Scatter: true}}}
	if r.task.Unscale != nil {
		lead.Text = "The values are in the target's own units."
	}
	table := &Table{Head: []string{"sample", "root mean square error"}, Numbers: 1, Rows: r.worst.cases}
	if r.task.Output.Size() == 1 {
		table.Head = []string{"sample", "actual", "predicted", "error"}
	}
	pictures, err := drawSheets(r.first, "Inputs", "Targets", "Outputs")
	sections := []Section{lead, {Title: "Largest errors", Text: "These samples are furthest from their targets.", Table: table}}
	if pictures != nil {
		sections = slices.Insert(sections, 1, Section{Title: "Inputs and outputs", Text: "These are the first samples. Each sheet has its own scale of brightness.", Pictures: pictures})
	}
	return sections, err
}
