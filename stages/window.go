package stages

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

type window struct {
	Size  int `spec:"size,required" min:"1" max:"16777216" doc:"Samples in a window. A short last one is dropped."`
	Shift int `spec:"shift" default:"1" min:"1" max:"1000000000" doc:"Samples from the start of one window to the start of the next."`
}

func (w *window) compile(c *compiler, at schema.Place) {
	if !c.takesSamples(at, "window") {
		return
	}
	w.warnOfOrder(c, at)
	fields := slices.Clone(c.ops.Fields)
	for i := range fields {
		fields[i].Type.Shape = slices.Concat(tensor.Shape{w.Size}, fields[i].Type.Shape)
	}
	if !c.reshapeFields(at, "window", fields) {
		return
	}
	d := c.dataset
	d.plan.Window(w.Size, w.Shift, fields)
	if d.length >= w.Size {
		d.length = (d.length-w.Size)/w.Shift + 1
	} else if d.length > 0 {
		d.length = 0
	}
}

// warnOfOrder warns of windows whose samples would not follow each other in the source, or would be on both sides of a split.
func (w *window) warnOfOrder(c *compiler, at schema.Place) {
	switch part := c.env.Part; {
	case w.Size == 1 || part.HeldOut:
	case part.splits() && part.Group == nil && !c.sharesMemory:
		c.faults.NamedWarnf(warning.BrokenWindows, at, "validation_split and folds take single samples out before window, so the windows have gaps; "+
			"split the source with take in data.train and skip in data.validation")
	case c.within.split && w.Shift < w.Size:
		c.faults.NamedWarnf(warning.SplitLeak, at, "these windows overlap, so the held-out ones are trained on too; give data.validation a source of its own")
	case c.shuffled:
		c.faults.NamedWarnf(warning.BrokenWindows, at, "the samples are in a random order here, so a window's do not follow each other; move window before shuffle")
	}
}
