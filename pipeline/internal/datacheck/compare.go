package datacheck

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// CompareSpecs warns of the fields that a dataset scales unlike the training set, or that have another bit depth.
func CompareSpecs(datasets []Dataset, faults *schema.Faults) {
	if len(datasets) == 0 || datasets[0].Name != step.Train {
		return
	}
	train := newProfile(datasets[0])
	for _, d := range datasets[1:] {
		compare(d, newProfile(d), train, faults)
	}
}

// compare gives at most one warning for each field: what the spec shows, or failing that what the values do.
func compare(d Dataset, own, train Profile, faults *schema.Faults) {
	for i, field := range d.Data.Fields() {
		trained, u := train.counterpart(own, i), d.use(field.Name)
		if trained == nil {
			continue
		}
		f, at := &own.Fields[i], d.Place.At("stages")
		_, isText := d.Data.Tokens(i)
		switch {
		case u.hasScale() && scaledDifferently(f.Scale, trained.Scale):
			faults.NamedWarnf(warning.ScalingDiffers, at, "data.%s scales field %q unlike data.train, so the model meets other values than it learned from: "+
				"it has %s, where data.train has %s; give both the same rescale and normalize", d.Name, f.Name, describeScale(f.Scale), describeScale(trained.Scale))
		case u.hasScale() && u.input && depthsDiffer(f.Scale, trained.Scale) && (len(f.Scale.Ops) > 0 || len(field.Type.Shape) > 1):
			faults.NamedWarnf(warning.DepthDiffers, d.Place.At("source"), "field %q is %v in data.%s but %v in data.train, and both are scaled alike, so its values have another range; "+
				"rescale each by its own largest value, such as 1/255 and 1/65535", f.Name, f.Scale.Source, d.Name, trained.Scale.Source)
		case u.hasScale() && rangesDiffer(f.Numbers, trained.Numbers):
			faults.NamedWarnf(warning.RangeDiffers, at, "field %q has the range %s in data.%s, but %s in data.train; "+
				"check that both have the same units and bit depth, and are scaled alike", f.Name, describeRange(f), d.Name, describeRange(trained))
		case u.holdsClasses() && train.Complete && !isText: // Any text has rare tokens that another lacks.
			if unseen := unseenClasses(f.Classes, trained.Classes, u.limit.Ignore); unseen != nil {
				faults.NamedWarnf(warning.ClassesDiffer, d.Place.At("source"), "field %q of data.%s has classes that no training sample has, so the model cannot learn them: %s; "+
					"check that both number their classes alike, and that data.train has some of each", f.Name, d.Name, describeClasses(unseen, d.classNames(f.Name)))
			}
		}
	}
}

// scaledDifferently is false where the sources' types differ, since the ops may be making up for that.
func scaledDifferently(a, b stages.Scale) bool {
	sameKind := a.Source == b.Source || a.Source.IsFloat() && b.Source.IsFloat() || isWideInteger(a.Source) && isWideInteger(b.Source)
	if !sameKind || a.Maps == nil || b.Maps == nil {
		return false
	}
	if len(a.Maps) > len(b.Maps) {
		a, b = b, a
	}
	if len(a.Maps) < len(b.Maps) { // The values that one measures may be those that the other was given.
		return !slices.Contains(a.Ops, "normalize")
	}
	return !sameMaps(a, b)
}

func isWideInteger(t tensor.DType) bool { return !t.IsFloat() && t.Size() >= 4 }

func depthsDiffer(a, b stages.Scale) bool {
	return !a.Source.IsFloat() && !b.Source.IsFloat() && a.Source.Size()*b.Source.Size() == 2 && a.Maps != nil && sameMaps(a, b)
}

// sameMaps allows for numbers that were rounded, such as 0.0039 for 1/255.
func sameMaps(a, b stages.Scale) bool {
	if len(a.Maps) != len(b.Maps) {
		return false
	}
	near := func(x, y, floor float64) bool { return math.Abs(x-y) <= 0.02*max(math.Abs(x), math.Abs(y), floor) }
	for i, m := range a.Maps {
		for channel := range max(len(m.Factors), len(b.Maps[i].Factors)) {
			factor, offset := m.At(channel)
			if otherFactor, otherOffset := b.Maps[i].At(channel); !near(factor, otherFactor, 0) || !near(offset, otherOffset, 1) {
				return false
			}
		}
	}
	return true
}

func describeScale(s stages.Scale) string {
	if len(s.Ops) == 0 {
		return "no scaling"
	}
	text := strings.Join(s.Ops, " and ")
	if m := s.Maps[0]; len(s.Maps) == 1 && len(m.Factors) == 1 {
		text += fmt.Sprintf(" (x·%.4g%+.4g)", m.Factors[0], m.Offsets[0])
	} else if len(s.Maps) == 1 && len(m.Factors) <= 4 {
		text += fmt.Sprintf(" (x·%.4g + %.4g)", m.Factors, m.Offsets)
	}
	return strings.Replace(text, "+0)", ")", 1)
}

// rangesDiffer holds one dataset's typical value against the other's largest, so that neither outliers nor augmentation
// set it off. Small values get more room than large ones, because a few dark images are nothing unusual.
func rangesDiffer(own, trained Numbers) bool {
	const fewestValues, tooLarge, tooSmall = 8, 4, 10
	if trained.Finite < fewestValues || own.Finite == 0 || trained.Min == trained.Max {
		return false
	}
	return own.meanSize() > tooLarge*trained.largestSize() ||
		own.Finite >= fewestValues && own.Min < own.Max && trained.meanSize() > tooSmall*own.largestSize()
}

func describeRange(f *FieldProfile) string {
	text := fmt.Sprintf("%.5g to %.5g", f.Min, f.Max)
	if f.Scale.Source != tensor.Invalid {
		text += fmt.Sprintf(" (from %v)", f.Scale.Source)
	}
	return text
}

// unseenClasses lists the classes that training lacks, unless chance explains them. The share of the training samples
// that are alone in their class is Good and Turing's estimate of how often a new sample brings a new class.
func unseenClasses(own, trained map[int]int, ignore *int) (unseen []int) {
	var total, inUnseen, trainedTotal, alone float64
	for _, class := range slices.Sorted(maps.Keys(own)) {
		if total += float64(own[class]); trained[class] == 0 && (ignore == nil || class != *ignore) {
			unseen, inUnseen = append(unseen, class), inUnseen+float64(own[class])
		}
	}
	for _, count := range trained {
		if trainedTotal += float64(count); count == 1 {
			alone++
		}
	}
	if trainedTotal == 0 || inUnseen*trainedTotal <= 3*alone*total {
		return nil
	}
	return unseen
}

func describeClasses(classes []int, names []string) string {
	const most = 5
	var texts []string
	for _, class := range classes[:min(len(classes), most)] {
		if class >= 0 && class < len(names) {
			texts = append(texts, fmt.Sprintf("%d (%.60q)", class, names[class]))
		} else {
			texts = append(texts, fmt.Sprint(class))
		}
	}
	if len(classes) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(classes)-most))
	}
	return strings.Join(texts, ", ")
}

// classNames gives the names of a field's classes, if it has any.
func (d Dataset) classNames(field string) []string {
	if field == "label" {
		return d.Data.Classes()
	}
	return nil
}

// warnOfFaintTargets finds a target of probabilities that scaling has left close to 0, as 1/255 does to a mask of 0 and 1.
func warnOfFaintTargets(d Dataset, p Profile, faults *schema.Faults) {
	const faint = 0.01
	for _, f := range p.Fields {
		if u := d.use(f.Name); u.holdsClasses() && u.hasScale() && len(f.Scale.Ops) > 0 && f.Max > 0 && f.Max < faint {
			faults.NamedWarnf(warning.WrongScale, d.Place.At("stages"), "field %q of data.%s is at most %.4g after %s, so every target is close to 0; "+
				"if its files hold 0 and 1 already, do not scale it", f.Name, d.Name, f.Max, describeScale(f.Scale))
		}
	}
}

// warnOfNonFinite names a sample. others is the number of further samples that are known to have such a value.
func warnOfNonFinite(d Dataset, field string, index, others int, faults *schema.Faults) {
	more := ""
	if others > 0 {
		more = fmt.Sprintf(" (and so does that of %d more)", others)
	}
	faults.NamedWarnf(warning.NonFiniteInput, d.Place.At("source"), "data.%s: field %q of sample %s holds a NaN or an infinite value%s, so what the model makes of it means nothing; "+
		"correct the data, fill the gaps with missing, or drop the sample with a filter", d.Name, field, d.Data.SampleName(index), more)
}
