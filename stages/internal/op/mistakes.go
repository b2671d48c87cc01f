package op

import (
	"math"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// warnOfMistakes warns of a valid use of an op that is unlikely to do what was meant.
func (s site) warnOfMistakes() {
	s.warnOfChannelsFirst()
	s.followGaps()
	if option, why := s.idleOption(); why != "" {
		s.compiler.Faults.NamedWarnf(warning.NoEffect, s.op.At(option), "%s has no effect, since %s; remove it", strings.TrimPrefix(option+" of "+s.op.Kind, " of "), why)
	}
	if e, ok := s.step.op.(*expression); ok && s.compiler.Batched {
		if call := e.Value.ReductionFromStart(); call != "" {
			s.compiler.Faults.NamedWarnf(warning.ReductionAfterBatch, s.op.Place, "expr sees one sample at a time, even after batch, so %s is not taken over the batch; "+
				"move it before batch if that is meant, or use normalize for the dataset's mean", call)
		}
	}
}

func (s site) warnOfChannelsFirst() {
	switch s.step.op.(type) {
	case *resize, *cropOrPad, *standardize, *randomContrast, *randomBlur, *colorJitter, *randomErasing, *preprocess:
	default:
		if s.step.op.traits()&isGeometric == 0 {
			return
		}
	}
	in, out := s.step.in.Type.Shape, s.compiler.Fields[s.step.field].Type.Shape
	if staysARow := in[0] == 1 && out[0] == 1; !s.step.in.Volume && in.LooksChannelsFirst() && !staysARow {
		s.compiler.Faults.NamedWarnf(warning.ChannelsFirst, s.op.Place, "%s takes field %q, %v, for %d×%d pixels of %d channels; "+
			"if its channels come first, put transpose: [1, 2, 0] before it", s.op.Kind, s.step.in.Name, in, in[0], in[1], in[2])
	}
}

// isClassNumbers reports whether a field's name and type say that blending its values would spoil them.
func isClassNumbers(f sample.Field) bool {
	return sample.HoldsClasses(f.Name) && f.Type.DType != tensor.Invalid && !f.Type.DType.IsFloat()
}

// idleOption says why an option, or the whole op if it names none, changes nothing. An amount of 0 does not count,
// since that is how a variable or a sweep switches an op off.
func (s site) idleOption() (option, why string) {
	in := s.step.in.Type
	switch op := s.step.op.(type) {
	case *randomCrop:
		if slices.Max(op.Border) == 0 && op.Fill.of(s.step.in.Name) != 0 {
			return "fill", "without padding every crop lies inside the image"
		}
	case *randomFlip:
		if !op.Horizontal && !op.Vertical && !op.Depth {
			return "", "neither horizontal nor vertical is true"
		}
	case *colorJitter:
		if at := s.op.Place; !at.Has("brightness") && !at.Has("contrast") && !at.Has("saturation") && !at.Has("hue") {
			return "", "none of brightness, contrast, saturation and hue is given"
		}
	case *randomZoom:
		if size := in.Shape[:axes(s.step.in)]; size.Known() && op.Margin > 0 && op.Margin*float64(slices.Max(size)) < 1 {
			return "margin", "that share of the image is under one pixel"
		}
	}
	return "", ""
}

// followGaps warns if values that stand for no data reach a normalize or a standardize, and forgets them after an op
// that may replace them.
func (s site) followGaps() {
	name := s.compiler.Fields[s.step.field].Name
	switch s.step.op.(type) {
	case *normalize, *standardize:
		s.compiler.warnOfGaps(s.op.Place, name, s.op.Kind+" takes for real values", func(sample.Gaps) bool { return true })
		delete(s.compiler.Gaps, name)
	case *cast, *rescale, *cropOrPad, *randomBrightness, *randomContrast, *randomNoise, *randomGamma, *randomErasing:
	default:
		if s.step.op.traits()&(keepsBytes|keepsRange|isGeometric) == 0 {
			delete(s.compiler.Gaps, name)
		}
	}
}

// WarnOfExtremeGaps is called after the last op. It warns of values that stand for no data and would swamp a model's
// input. A marker such as 0 does no such harm, and that of a target may be handled by the loss.
func (c *Compiler) WarnOfExtremeGaps(at schema.Place) {
	if i := DefaultField(sample.Names(c.Fields)); i >= 0 && c.Fields[i].Type.DType != tensor.Invalid {
		c.warnOfGaps(at, c.Fields[i].Name, "no op replaces", func(g sample.Gaps) bool { return !(math.Abs(g.Marker) < 999) })
	}
}

func (c *Compiler) warnOfGaps(at schema.Place, field, consequence string, matters func(sample.Gaps) bool) {
	if c.Gaps[field] == nil {
		return
	}
	if gaps := c.Gaps[field](); gaps.File != "" && matters(gaps) {
		c.Faults.NamedWarnf(warning.NoData, at, "%s marks pixels that have no data with %.6g, which %s; in the source images, write %s: {path: …, missing: VALUE}",
			gaps.File, gaps.Marker, consequence, field)
	}
}
