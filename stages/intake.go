package stages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
	"github.com/pipe/pipe/stages/internal/source/tables"
)

// Intake reads new inputs for a trained model, as one of its run's datasets was read. It needs no target, leaves out no
// sample, and draws no random numbers. Any number of goroutines may use it.
type Intake struct {
	stages     []schema.Component[stage]
	like       schema.Component[source.Options] // has no Value if the fields came from several sources
	sources    []schema.Component[source.Options]
	fields     []sample.Field // that the source must give
	findings   Findings
	tokenizers []tokenizer.Named
	patch      []int // the size of the patches that the dataset cut, or nil
}

// NewIntake takes over a spec, whose ops it changes. The dataset had some fields, of which the model reads the wanted ones.
func NewIntake(s *Spec, fields []SampleField, wanted []string, f Findings, tokenizers []tokenizer.Named) (*Intake, error) {
	in := &Intake{findings: f, tokenizers: tokenizers}
	var needed []string
	if in.stages, needed, in.sources = in.prune(s, sample.Names(fields), wanted); len(in.sources) == 1 {
		in.like = in.sources[0]
	} else if hasStage(in.stages, "window", "unbatch") {
		return nil, errors.New("the model's inputs come from several sources and are regrouped by window or unbatch, so only pipe run can read them, from data.predict")
	}
	slices.Sort(needed)
	for _, name := range needed {
		field := sample.Field{Name: name}
		if t, known := f.Sources[name]; known {
			field.Type = tensor.Type{DType: t.DType, Shape: t.Shape}
		} else if at := sample.Index(fields, name); at >= 0 { // The first release did not keep the source's type.
			field.Type.Shape = fields[at].Type.Shape
		}
		if in.like.Kind == "text" {
			field.Type.Shape = tensor.Shape{tensor.Unknown}
		}
		in.fields = append(in.fields, field)
	}
	if len(in.fields) == 0 {
		return nil, errors.New("the model reads no field, so there is nothing to predict from")
	}
	return in, nil
}

// prune gives the stages that make the wanted fields, from those of the parts on, with the fields and the sources that they need.
func (in *Intake) prune(s *Spec, final, wanted []string) (kept []schema.Component[stage], needed []string, sources []schema.Component[source.Options]) {
	uses, _ := s.uses(final)
	needed = wanted
	for _, written := range slices.Backward(s.Stages) {
		var own []schema.Component[stage]
		switch stage := written.Value.(type) {
		case *window, *unbatch:
			own = append(own, written)
		case *patches:
			in.patch = stage.Size
		case interface{ padded() schema.Map[float64] }:
			own, needed = padOne(written, needed)
		}
		if ops := opsOf(written); ops != nil {
			first := len(uses) - len(*ops)
			pruned := new(mapStage)
			pruned.Ops, needed = op.Prune(uses[first:], needed)
			uses, own = uses[:first], slices.Insert(own, 0, schema.Component[stage]{Place: written.Place, Kind: "map", Value: pruned})
		}
		kept = append(own, kept...)
	}
	parts := s.leadingParts()
	if len(parts) == 0 {
		return kept, needed, append(sources, s.Source)
	}
	wanted, needed, final = needed, nil, s.sourceFields(final)
	for _, part := range parts {
		_, has := part.uses(final)
		if own := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return !slices.Contains(has, name) }); len(own) > 0 {
			stages, fields, from := in.prune(part, final, own)
			kept, needed, sources = append(stages, kept...), append(needed, fields...), append(sources, from...)
			wanted = slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(own, name) })
		}
	}
	return kept, needed, sources
}

// padOne gives what is left of a batch stage: batches of one, if it pads a field that is needed. A prediction then does not
// depend on the other samples.
func padOne(written schema.Component[stage], wanted []string) (_ []schema.Component[stage], needed []string) {
	var b batch
	switch stage := written.Value.(type) {
	case *batch:
		b = *stage
	case *mapAndBatch:
		b = stage.batch
	}
	pad := slices.DeleteFunc(slices.Clone(b.Pad), func(e schema.Entry[float64]) bool { return !slices.Contains(wanted, e.Name) })
	if len(pad) == 0 {
		return nil, wanted
	}
	written.Kind, written.Value = "batch", &batch{Size: 1, Pad: pad, Lengths: b.Lengths}
	return []schema.Component[stage]{written}, slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return name == Present })
}

// Fields names those that the inputs must give.
func (in *Intake) Fields() []string { return sample.Names(in.fields) }

// Patch is the size of the patches that the dataset cut its samples into, as it was written, or nil.
func (in *Intake) Patch() []int { return in.patch }

// ContinuesText reports whether the samples are stretches of a text. New ones are then given as the ids of their tokens.
func (in *Intake) ContinuesText() bool { return in.like.Kind == "text" }

// ReadsVolumes reports whether the samples are scans, which their source reorients and may resample.
func (in *Intake) ReadsVolumes() bool { return in.like.Kind == "volumes" }

// Tokenizes reports whether any field holds the tokens of a text.
func (in *Intake) Tokenizes() bool {
	return in.ContinuesText() || slices.ContainsFunc(in.fields, func(f sample.Field) bool { return tables.TextColumn(in.like.Value, f.Name) != "" })
}

// VariesInLength reports whether a field of the model's may be shorter along its first axis than the run's longest.
func (in *Intake) VariesInLength(field string) bool {
	for _, stage := range in.stages {
		if b, ok := stage.Value.(*batch); ok && (field == Present || slices.Contains(b.Pad.Names(), field)) {
			return true
		}
	}
	return in.ContinuesText()
}

// TextColumn names the one column that the model reads, if that is text. Otherwise it gives "".
func (in *Intake) TextColumn() string {
	if len(in.fields) != 1 {
		return ""
	}
	return tables.TextColumn(in.like.Value, in.fields[0].Name)
}

// Open checks some files, folders or globs, and gives their dataset, whose samples are not batched unless they are padded.
// Where the model reads several fields from files of their own, each input is FIELD=PATH. It also gives any warnings.
func (in *Intake) Open(ctx context.Context, inputs []string) (*Dataset, []schema.Fault, error) {
	s := Spec{Place: in.like.Place, Source: in.like, Stages: in.stages, Fuse: true, pruned: true}
	var err error
	if s.Source.Kind, s.Source.Value, err = in.chooseSource(ctx, inputs); err != nil {
		return nil, nil, err
	}
	if !storage.IsHeld(inputs[0]) {
		s = s.WithPrefetch(Prefetch{To: Host, Buffer: 2 * cores.Count()})
	}
	var faults schema.Faults
	train := in.findings.Train()
	train.tokenizers = source.StoredTokenizers(in.tokenizers)
	d := Compile(&s, Env{Name: "predict", Train: train}, &faults)
	if d == nil {
		var messages []string
		for _, fault := range faults.Errors() {
			messages = append(messages, fault.Message)
		}
		return nil, nil, errors.New(strings.Join(messages, "\n"))
	}
	if err := in.checkTypes(d); err != nil {
		return nil, nil, err
	}
	return d, faults.Warnings(), nil
}

// checkTypes refuses pixels of another depth than the training samples', since the ops would scale them wrongly.
func (in *Intake) checkTypes(d *Dataset) error {
	for _, f := range d.info.Fields {
		got, want := f.Type.DType, in.fields[sample.Index(in.fields, f.Name)].Type.DType
		kind := d.plan.Kind
		if want != tensor.Invalid && got != want && (kind == "images" || kind == "arrays" && want == tensor.Uint8 && got.IsFloat()) {
			return fmt.Errorf("%s holds %v, but the model was trained on %v, whose values may be on another scale; convert it", d.info.Paths[0], got, want)
		}
	}
	return nil
}

// SourceBytes is the size of all the samples as their source gives them, as far as that is known before they are read.
func (d *Dataset) SourceBytes() (bytes int) {
	for _, f := range d.info.Fields {
		if f.Type.Shape.Known() {
			bytes += f.Type.Bytes() * max(d.info.Len, 1)
		}
	}
	return bytes
}
