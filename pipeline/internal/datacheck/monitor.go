package datacheck

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// These bound what watching a run costs.
const (
	// Ranges come from about sampleValues values of a sample. Every sample counts until there have been firstSamples or
	// firstValues, and then one in every sampleStride.
	sampleValues, firstSamples, firstValues, sampleStride = 256, 2048, 16384, 256
	// A NaN in training halts the run anyway, so only this much of the training set is searched for one to name.
	trainBytes = 4 << 20
	// An endless training set is watched for this many samples.
	trainSamples = 1 << 22
)

// Monitor watches the first pass that a run makes over each dataset. One goroutine uses it at a time.
type Monitor struct {
	warn    func(...schema.Fault)
	watches map[string]*watch
	stored  Profile // of the training set, from an earlier process
}

// NewMonitor takes what the run's folder has of the training set, which may be the zero Profile.
func NewMonitor(datasets []Dataset, stored Profile, warn func(...schema.Fault)) *Monitor {
	m := &Monitor{warn: warn, watches: map[string]*watch{}, stored: stored}
	for _, d := range datasets {
		if d.Phase != nil { // A run without a model only measures its speed.
			m.watches[d.Name] = &watch{monitor: m, dataset: d}
		}
	}
	return m
}

// Train gives the fullest profile of the training set that there is so far.
func (m *Monitor) Train() Profile {
	if w := m.watches[step.Train]; w != nil && !m.stored.Complete && (w.profile.Complete || w.profile.Samples > m.stored.Samples) {
		return w.profile
	}
	return m.stored
}

// Observer gives the stages.Options.Observe for an iterator over a dataset, whose batches have these fields.
// It is nil if the dataset has been watched already.
func (m *Monitor) Observer(name string, fields []stages.Field, start stages.Position) func(*stages.Batch) {
	w := m.watches[name]
	if w == nil || w.done {
		return nil
	}
	w.profile, w.partial, w.fields = newProfile(w.dataset), start.Element > 0, nil
	for i, f := range fields {
		u := w.dataset.use(f.Name)
		watched := watchedField{field: f, use: u, row: classRow(u, f.Type), searches: u.read() && f.Type.DType.IsFloat()}
		if size := f.Type.Shape.Size(); u.holdsClasses() && f.Type.Shape.Known() && size == max(watched.row, 1) {
			w.profile.Fields[i].Classes = map[int]int{}
		}
		w.fields = append(w.fields, watched)
	}
	return w.observe
}

// watch follows one dataset.
type watch struct {
	monitor *Monitor
	dataset Dataset
	fields  []watchedField
	profile Profile

	partial, done, checkedTargets bool
	searched                      int // bytes
	bytes                         []byte
	numbers, sums                 []float32
}

type watchedField struct {
	field    stages.Field
	use      use
	row      int  // see classRow
	searches bool // for values that are not finite, until one is found
}

func (w *watch) observe(batch *stages.Batch) {
	switch {
	case w.done:
	case batch == nil:
		w.done, w.profile.Complete = true, !w.partial
		w.checkTargets()
		if w.dataset.Name != step.Train {
			w.report(func(faults *schema.Faults) { compare(w.dataset, w.profile, w.monitor.Train(), faults) })
		}
	case batch.Fields == nil: // Another rank has it.
		w.partial = true
	default:
		for i, t := range batch.Fields {
			w.observeField(&w.fields[i], &w.profile.Fields[i], t, batch.Indices)
		}
		if w.profile.Samples += batch.Size; w.profile.Samples >= firstSamples {
			w.checkTargets()
		}
		w.done = w.dataset.Name == step.Train && w.profile.Samples > trainSamples
	}
}

func (w *watch) checkTargets() {
	if !w.checkedTargets {
		w.checkedTargets = true
		w.report(func(faults *schema.Faults) { warnOfFaintTargets(w.dataset, w.profile, faults) })
	}
}

func (w *watch) report(find func(*schema.Faults)) {
	var faults schema.Faults
	find(&faults)
	w.monitor.warn(faults.Warnings()...)
}

func (w *watch) observeField(f *watchedField, p *FieldProfile, t tensor.Tensor, indices []int) {
	size := len(t.Data) / len(indices) // of a sample, in bytes
	if size == 0 {
		return
	}
	if p.Classes != nil {
		p.Classes = countClasses(p.Classes, w.floats(f.field, t.Data), f.row)
	}
	if f.searches && (w.dataset.Name != step.Train || w.searched < trainBytes) {
		w.searched += len(t.Data)
		if at := w.firstNonFinite(f.field, t.Data); at >= 0 {
			f.searches = false
			w.report(func(faults *schema.Faults) {
				warnOfNonFinite(w.dataset, f.field.Name, indices[at*t.DType.Size()/size], 0, faults)
			})
		}
	}
	if !f.use.hasScale() {
		return
	}
	for i := range indices {
		if number := w.profile.Samples + i; number < firstSamples && p.Finite < firstValues || number%sampleStride == 0 {
			p.add(summarize(w.floats(f.field, w.someValues(f.field, t.Data[i*size:][:size], number))))
		}
	}
}

// someValues gives all of a small sample, and runs of values from random places in a large one. A run starts at the
// first channel, as Field.Scale needs.
func (w *watch) someValues(f stages.Field, sample []byte, number int) []byte {
	const shortestRun = 16
	pixel := f.Type.DType.Size()
	for _, s := range f.Scalings {
		pixel = max(pixel, s.Channels) // Only bytes have scalings.
	}
	wanted, run := sampleValues*f.Type.DType.Size(), pixel*shortestRun
	if len(sample) <= max(wanted, run) {
		return sample
	}
	key, places := random.Seed(int64(number)), uint64((len(sample)-run)/pixel+1)
	w.bytes = w.bytes[:0]
	for i := 0; len(w.bytes) < wanted; i++ {
		w.bytes = append(w.bytes, sample[int(key.Uint64(i)%places)*pixel:][:run]...)
	}
	return w.bytes
}

// floats gives values as the model sees them. They are valid until the next call.
func (w *watch) floats(f stages.Field, data []byte) []float32 {
	if f.Type.DType == tensor.Float32 {
		return tensor.View[float32](data)
	}
	w.numbers = resized(w.numbers, len(data)/f.Type.DType.Size())
	kernels.ToFloat32(w.numbers, data, f.Type.DType)
	f.Scale(w.numbers)
	return w.numbers
}

var kernels = vec.For(isa.Best())

// firstNonFinite gives the position of the first value that is NaN or infinite, or -1. Such a value spoils any sum, so
// it adds up each block with vector instructions, and looks closer only at a block whose sum is not finite.
func (w *watch) firstNonFinite(f stages.Field, data []byte) int {
	const block = 1 << 14
	finite := func(v float32) bool { return math.Abs(float64(v)) <= math.MaxFloat32 }
	size := f.Type.DType.Size()
	w.sums = resized(w.sums, 1)
	for start := 0; start < len(data)/size; start += block {
		values := w.floats(f, data[start*size:min((start+block)*size, len(data))])
		if kernels.Fold(program.Sum, w.sums, values, len(values), 1); finite(w.sums[0]) {
			continue
		}
		for i, v := range values {
			if !finite(v) {
				return start + i
			}
		}
	}
	return -1
}
