package tables

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/schema"
)

// statistic is a value of a column that can stand in for its missing ones.
type statistic string

const (
	mean   statistic = "mean"
	median statistic = "median"
)

// columnSummary collects the values of one column.
type columnSummary struct {
	count  int
	mean   float64
	values []float64 // only if the median is wanted
}

func (c *columnSummary) add(value float64, keep bool) {
	c.count++
	c.mean += (value - c.mean) / float64(c.count)
	if keep {
		c.values = append(c.values, value)
	}
}

func (c *columnSummary) get(s statistic) float64 {
	if s == mean {
		return c.mean
	}
	slices.Sort(c.values)
	return c.values[(c.count-1)/2]/2 + c.values[c.count/2]/2
}

// resolveFills gives every `missing: mean` or `median` its numbers, and adds them to the source's measured values.
func (s *tableSource) resolveFills(ctx context.Context, training func(context.Context) ([]bool, error)) error {
	if err := s.measureStatistics(ctx, training); err != nil {
		return err
	}
	for _, f := range s.fields {
		if f.statistic == "" {
			continue
		}
		values := slices.Clone(f.trained.statistics[f.statistic])
		if values == nil {
			return fmt.Errorf("field %q: the run did not measure the %s of its training samples; give missing a number", f.output.Name, f.statistic)
		}
		f.fills = nil
		for i := range values {
			if !f.output.Type.DType.IsFloat() {
				values[i] = math.Round(values[i])
			}
			f.fills = append(f.fills, table.Cell{Kind: table.Float, Float: values[i]})
		}
		s.info.Measured = append(s.info.Measured, []string{fmt.Sprint(values)})
		s.info.Measurements = append(s.info.Measurements, schema.Measured{Owner: f.place, Key: "missing", Value: values})
	}
	return nil
}

// measureStatistics reads the training rows, less those that `missing: skip` leaves out.
func (s *tableSource) measureStatistics(ctx context.Context, training func(context.Context) ([]bool, error)) (err error) {
	fields := slices.DeleteFunc(slices.Clone(s.fields), func(f *tableField) bool { return f.statistics == nil })
	if len(fields) == 0 {
		return nil
	}
	var marks []bool
	if training != nil {
		if marks, err = training(ctx); err != nil {
			return err
		}
	}
	summaries := make([][]columnSummary, len(fields))
	for i, f := range fields {
		summaries[i] = make([]columnSummary, len(f.columns))
	}
	err = s.eachMarkedRow(ctx, marks, func(row *table.Row) error {
		for i := 0; i < len(fields) && s.skippingField(row) == nil; i++ {
			fields[i].summarize(row, summaries[i])
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, f := range fields {
		for wanted := range f.statistics {
			values := make([]float64, len(f.columns))
			for column := range values {
				if summaries[i][column].count == 0 {
					return fmt.Errorf("%s: column %q is empty in every training sample, so it has no %s; remove it, or give missing a number", s.info.Paths[0], f.columns[column], wanted)
				}
				values[column] = summaries[i][column].get(wanted)
			}
			f.statistics[wanted] = values
		}
	}
	return nil
}

// summarize adds a row's finite numbers. A cell that is not a number is reported when its sample is read.
func (f *tableField) summarize(row *table.Row, into []columnSummary) {
	_, keep := f.statistics[median]
	for column, cells := range f.cells(row) {
		for _, cell := range cells {
			if n, err := cell.Number(row.Decimal); err == nil && n.Kind != table.Null && !math.IsInf(n.Float, 0) {
				into[column].add(n.Float+float64(n.Int), keep)
			}
		}
	}
}
