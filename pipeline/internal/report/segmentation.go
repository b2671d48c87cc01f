package report

import (
	"fmt"
	"path"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/sheet"
)

// segmentation is the analysis of a model that gives a class for each pixel or voxel.
type segmentation struct {
	confusion *Confusion
	worst     ranking[segmented]
}

type segmented struct {
	name   string
	dice   float64 // the mean over the foreground's classes
	scores []classScore
	cells  []sheet.Sample // with the target, and with the prediction
}

func (s *segmentation) add(p Prediction) {
	actual, predicted := p.classes()
	own := NewConfusion(s.confusion.names, s.confusion.ignore)
	own.count(actual, predicted)
	for o, n := range own.counts {
		s.confusion.counts[o] += n
	}
	c := segmented{name: p.Name, dice: 1, scores: slices.DeleteFunc(own.scores(), func(score classScore) bool { return score.name == own.Name(0) })}
	for _, score := range c.scores {
		c.dice -= (1 - score.f1()) / float64(len(c.scores))
	}
	s.worst.offer(-c.dice, func() segmented {
		size := p.Output.Shape[:len(p.Output.Shape)-1]
		for pixel := range predicted {
			if predicted[pixel] == noClass {
				predicted[pixel] = 0 // which has no colour
			}
		}
		f := frame(p.Input, tensor.Of(actual, size...))
		for _, classes := range [][]int32{actual, predicted} {
			c.cells = append(c.cells, f.masked(path.Base(p.Name), p.Input, tensor.Of(classes, size...)))
		}
		return c
	})
}

func (s *segmentation) sections() ([]Section, error) {
	table := &Table{Head: []string{"sample", "mean Dice"}, Numbers: 1}
	classes := slices.DeleteFunc(s.confusion.Classes(), func(class int) bool { return class == 0 })
	for _, class := range classes {
		table.Head = append(table.Head, "class "+s.confusion.Name(class))
	}
	var cells [][]sheet.Sample
	for _, c := range s.worst.cases {
		row := []string{c.name, fmt.Sprintf("%.3f", max(c.dice, 0))}
		for _, class := range classes {
			var score classScore
			if at := slices.IndexFunc(c.scores, func(own classScore) bool { return own.name == s.confusion.Name(class) }); at >= 0 {
				score = c.scores[at]
			}
			row = append(row, ratio(2*score.right, score.actual+score.predicted))
		}
		table.Add(row...)
		cells = append(cells, c.cells)
	}
	pictures, err := drawSheets(cells, "Targets", "Predictions")
	const worst = "These have the lowest mean Dice over the classes but the first, which has no colour. A dash marks a class that is neither there nor predicted."
	return []Section{
		{Text: "The table counts pixels.", Confusion: s.confusion},
		scoreSection(s.confusion.scores(), "pixels"),
		{Title: "Worst cases", Text: worst, Pictures: pictures, Table: table},
	}, err
}
