package peek

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Batches gives one pass over a dataset, as pipeline.Plan.Batches describes.
func Batches(ctx context.Context, p *spec.Plan, dataset string, pass int) iter.Seq2[result.Element, error] {
	return func(yield func(result.Element, error) bool) {
		// Loops may be nested, so each watches a log of its own.
		log := warninglog.New(p.Request.Options.Logger, p.Spec.Allow, p.Request.Options.Strict)
		ctx, stop := log.Watch(ctx)
		defer stop()

		var err error
		wanted := true
		switch data := p.Data[dataset]; {
		case data == nil:
			err = usage.Errorf("the plan has no data.%s%s", dataset, suggest(p, dataset))
		case pass < 0:
			err = usage.Errorf("data.%s has no pass %d; passes count from 0", dataset, pass)
		default:
			err = read(ctx, data, stages.Options{Start: stages.Position{Pass: pass}, Passes: 1, Logger: log}, func(e result.Element) bool {
				wanted = yield(e, nil)
				return wanted
			})
		}
		if err = log.Outcome(err); err != nil && wanted {
			yield(result.Element{}, err)
		}
	}
}

// suggest offers the datasets that a plan has, in place of one that it lacks.
func suggest(p *spec.Plan, dataset string) string {
	return schema.Suggest(dataset, slices.DeleteFunc(slices.Clone(spec.Datasets), func(name string) bool { return p.Data[name] == nil }))
}

// read lends each element of a pass to visit, until that returns false.
func read(ctx context.Context, data *stages.Dataset, o stages.Options, visit func(result.Element) bool) error {
	if _, err := data.Measurements(ctx); err != nil { // Left to Open, they would be written into the plan's document.
		return err
	}
	it, err := data.Open(ctx, o)
	if err != nil {
		return err
	}
	defer it.Close()
	e, fields := result.Element{Batched: data.BatchSize() > 0}, data.Fields()
	for {
		batch, err := it.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		e.Samples, e.Fields = e.Samples[:0], e.Fields[:0]
		for _, index := range batch.Indices {
			e.Samples = append(e.Samples, data.SampleName(index))
		}
		for i, field := range fields {
			e.Fields = append(e.Fields, result.Field{Name: field.Name, Tensor: batch.Fields[i]})
		}
		if !visit(e) {
			return nil
		}
	}
}
