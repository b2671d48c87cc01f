package datacheck

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Options say how much to read. They are pipeline.DataOptions, which describes them.
type Options struct {
	Samples  int
	Progress func(dataset string, done, total int)
}

// mostFailures is how many of a dataset's unreadable samples are named.
const mostFailures = 100

// Inspect reads the datasets, and gives a report on each. What would make a run fail goes to faults as an error.
// Its own error is only that of a context that has ended.
func Inspect(ctx context.Context, datasets []Dataset, o Options, faults *schema.Faults) ([]Report, error) {
	// The training set is read last, so that only the other datasets' hashes have to be kept.
	inspectors, leaks := make([]*inspector, len(datasets)), new(leakFinder)
	for i, d := range slices.Backward(datasets) {
		inspectors[i] = newInspector(d, o, leaks)
		if err := inspectors[i].read(ctx); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			faults.Errorf(datasets[0].Place, "%v", err)
		}
	}
	var reports []Report
	for _, in := range inspectors {
		in.addFaults(faults)
		warnOfFaintTargets(in.dataset, in.profile, faults)
		if first := inspectors[0]; in != first && first.dataset.Name == step.Train {
			in.report.AlsoInTrain = leaks.report(in.dataset, first.dataset, faults)
			if in.whole && first.whole {
				compare(in.dataset, in.profile, first.profile, faults)
			}
		}
		reports = append(reports, in.finish())
	}
	return reports, nil
}

// inspector reads one dataset.
type inspector struct {
	dataset Dataset
	options Options
	fields  []stages.Field
	log     *warninglog.Logger // collects the warnings of the source, the ops and checkRanges
	buffers sync.Pool          // of *[]float64
	whole   bool               // whether reading ended without an error

	mu          sync.Mutex
	profile     Profile
	report      Report
	leaks       *leakFinder
	checkRanges func(*stages.Batch) error
	outOfRange  failures
	fatal       failures   // the samples that a run would stop at
	skipped     failures   // those that it would leave out
	nonFinite   []failures // for each field
}

// failures counts samples, and remembers the first in the source's order.
type failures struct {
	count, index int
	err          error
}

func (f *failures) add(index int, err error) {
	if f.count++; f.count == 1 || index < f.index {
		f.index, f.err = index, err
	}
}

func newInspector(d Dataset, o Options, leaks *leakFinder) *inspector {
	in := &inspector{dataset: d, options: o, fields: d.Data.Fields(), leaks: leaks, profile: newProfile(d)}
	in.log, in.nonFinite = warninglog.New(hclog.NewNullLogger(), nil, false), make([]failures, len(in.fields))
	in.report = Report{Name: d.Name, Failures: []Failure{}}
	in.buffers.New = func() any { return new([]float64) }
	if d.Phase != nil {
		in.checkRanges = train.NewRangeCheck(d.Phase, in.fields, in.log)
	}
	for i := range in.fields {
		if in.countsClasses(i) {
			in.profile.Fields[i].Classes = map[int]int{}
		}
	}
	return in
}

func (in *inspector) countsClasses(field int) bool {
	f := in.fields[field]
	return in.dataset.use(f.Name).holdsClasses() || (f.Name == "label" || f.Name == "mask") && !f.Type.DType.IsFloat()
}

func (in *inspector) read(ctx context.Context) error {
	reading := 0
	inspection := stages.Inspection{
		Most: in.options.Samples, Hashed: in.dataset.inputs(), Logger: in.log,
		Begin: func(samples, toRead, leftOut int) {
			in.report.Samples, in.report.LeftOut, reading = samples, leftOut, toRead
		},
		Visit: func(s stages.Inspected) {
			fields := in.summarize(s)
			in.mu.Lock()
			defer in.mu.Unlock()
			in.add(s, fields)
			if in.options.Progress != nil {
				in.options.Progress(in.dataset.Name, in.report.Read, reading)
			}
		},
	}
	err := in.dataset.Data.Inspect(ctx, inspection)
	in.whole = err == nil
	in.profile.Complete = in.whole && in.report.Read == in.report.Samples
	return err
}

// summarize does the work that needs no lock.
func (in *inspector) summarize(s stages.Inspected) []FieldProfile {
	buffer := in.buffers.Get().(*[]float64)
	defer in.buffers.Put(buffer)
	fields := make([]FieldProfile, len(s.Fields))
	for i, t := range s.Fields {
		row := classRow(in.dataset.use(in.fields[i].Name), in.fields[i].Type)
		if in.countsClasses(i) {
			fields[i].Classes = map[int]int{}
		}
		block := max(row, 1) * max(4096/max(row, 1), 1) * t.DType.Size() // whole rows, which stay in the cache
		for data := range slices.Chunk(t.Data, block) {
			*buffer = resized(*buffer, len(data)/t.DType.Size())
			tensor.Convert(tensor.Of(*buffer), tensor.Tensor{Type: tensor.Type{DType: t.DType, Shape: tensor.Shape{len(*buffer)}}, Data: data})
			fields[i].add(summarize(*buffer))
			fields[i].Classes = countClasses(fields[i].Classes, *buffer, row)
		}
	}
	return fields
}

func (in *inspector) add(s stages.Inspected, fields []FieldProfile) {
	if in.report.Read++; s.Err != nil {
		in.addFailure(s)
		return
	}
	in.profile.Samples++
	in.leaks.add(in.dataset.Name, s)
	for i, f := range fields {
		total := &in.profile.Fields[i]
		if total.add(f.Numbers); f.NaNs+f.Infinities > 0 {
			in.nonFinite[i].add(s.Index, nil)
		}
		if f.Classes == nil || total.Classes == nil || len(total.Classes) > mostClasses {
			total.Classes = nil
			continue
		}
		for class, count := range f.Classes {
			total.Classes[class] += count
		}
	}
	if in.checkRanges != nil && !s.Raw {
		if err := in.checkRanges(&stages.Batch{Size: 1, Indices: []int{s.Index}, Fields: s.Fields}); err != nil {
			in.outOfRange.add(s.Index, err)
		}
	}
}

func (in *inspector) addFailure(s stages.Inspected) {
	if in.report.Unreadable++; s.Skipped {
		in.skipped.add(s.Index, s.Err)
	} else {
		in.fatal.add(s.Index, s.Err)
	}
	listed := in.report.Failures
	at, _ := slices.BinarySearchFunc(listed, s.Index, func(f Failure, index int) int { return cmp.Compare(f.index, index) })
	listed = slices.Insert(listed, at, Failure{in.dataset.Data.SampleName(s.Index), s.Err.Error(), s.Index})
	in.report.Failures = listed[:min(len(listed), mostFailures)]
}

func (in *inspector) addFaults(faults *schema.Faults) {
	d, at := in.dataset, in.dataset.Place.At("source")
	if f := in.fatal; f.count > 0 {
		faults.Errorf(at, "%d of %d samples cannot be read, so a run would fail; the first: %v", f.count, in.report.Read, f.err)
	}
	if f := in.outOfRange; f.count > 0 {
		faults.Errorf(at, "%v (%d of %d samples are out of range)", f.err, f.count, in.report.Read)
	}
	if f := in.skipped; f.count > 0 {
		faults.NamedWarnf(warning.SkippedSample, at, "%d of %d samples cannot be read and are left out; repair or remove them. The first: %v", f.count, in.report.Read, f.err)
	}
	for i, f := range in.nonFinite {
		if name := in.fields[i].Name; f.count > 0 && d.use(name).read() {
			warnOfNonFinite(d, name, f.index, f.count-1, faults)
		}
	}
	for _, logged := range in.log.Warnings() {
		faults.NamedWarnf(logged.Name, at, "%s", logged.Message)
	}
}

func (in *inspector) finish() Report {
	for i, f := range in.profile.Fields {
		t := in.fields[i].Type
		r := FieldReport{Name: f.Name, DType: t.DType, Shape: append([]int{}, t.Shape...), NaNs: f.NaNs, Infinities: f.Infinities}
		if f.Finite > 0 {
			r.Min, r.Max = &f.Min, &f.Max
		}
		names := in.dataset.classNames(f.Name)
		for _, class := range slices.Sorted(maps.Keys(f.Classes)) {
			count := ClassCount{Class: class, Count: f.Classes[class]}
			if class >= 0 && class < len(names) {
				count.Name = names[class]
			}
			r.Classes = append(r.Classes, count)
		}
		in.report.Fields = append(in.report.Fields, r)
	}
	return in.report
}
