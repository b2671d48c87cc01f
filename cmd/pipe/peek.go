package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/stat"

	"github.com/pipe/pipe/pipeline"
)

func (a *app) peekCommand() *cobra.Command {
	var dataset, save string
	var limit int
	c := &cobra.Command{
		Use:   "peek SPEC",
		Short: "Show or save the first elements of a dataset",
		Args: cobra.MatchAll(specs(1), func(*cobra.Command, []string) error {
			if limit < 1 {
				return errors.New("--count must be at least 1")
			}
			return nil
		}),
		ValidArgsFunction: specFiles,
		RunE: func(c *cobra.Command, args []string) error {
			elements, err := pipeline.Peek(c.Context(), args[0], a.options, dataset, limit)
			if err == nil && save != "" {
				err = pipeline.SaveElements(save, elements)
			}
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(map[string]any{"elements": summarize(elements)})
			case save != "":
				fmt.Fprintf(a.out, "saved %s to %s\n", count(len(elements), "element"), save)
			default:
				a.printElements(summarize(elements))
			}
			return nil
		},
	}
	c.Flags().StringVar(&dataset, "data", "train", "the dataset's `NAME`")
	c.Flags().IntVar(&limit, "count", 1, "show the first `N` batches, or samples if there is no batch stage")
	c.Flags().StringVar(&save, "save", "", "write them to a `FILE`: .png for a contact sheet, .npz or .safetensors")
	return c
}

type elementSummary struct {
	Samples []string       `json:"samples"`
	Fields  []fieldSummary `json:"fields"`
}

type fieldSummary struct {
	Name  string           `json:"name"`
	DType string           `json:"dtype"`
	Shape []int            `json:"shape"`
	Stats pipeline.Metrics `json:"stats"`
	first string           // the first values, as text
}

const maxShown = 8

func summarize(elements []pipeline.Element) []elementSummary {
	summaries := make([]elementSummary, len(elements))
	for i, e := range elements {
		summaries[i].Samples = e.Samples
		for _, field := range e.Fields {
			values := pipeline.Values(field)
			s := fieldSummary{Name: field.Name, DType: field.DType.String(), Shape: append([]int{}, field.Shape...)}
			s.first = abridge(values, func(v float64) string { return strconv.FormatFloat(v, 'g', 4, 64) })
			if len(values) == 0 {
				values = []float64{math.NaN()}
			}
			s.Stats.Set("min", slices.Min(values))
			s.Stats.Set("mean", stat.Mean(values, nil))
			s.Stats.Set("max", slices.Max(values))
			summaries[i].Fields = append(summaries[i].Fields, s)
		}
	}
	return summaries
}

func abridge[T any](values []T, format func(T) string) string {
	var parts []string
	for _, value := range values[:min(len(values), maxShown)] {
		parts = append(parts, format(value))
	}
	if len(values) > maxShown {
		parts = append(parts, "…")
	}
	return strings.Join(parts, " ")
}

func (a *app) printElements(elements []elementSummary) {
	if len(elements) == 0 {
		fmt.Fprintln(a.out, "the dataset is empty")
	}
	for i, e := range elements {
		t := new(table)
		for _, f := range e.Fields {
			t.row("", f.Name, f.DType, f.Shape, fmt.Sprintf("min %.4g  mean %.4g  max %.4g", f.Stats[0].Value, f.Stats[1].Value, f.Stats[2].Value), f.first)
		}
		fmt.Fprintf(a.out, "element %d, from %s\n%v", i, abridge(e.Samples, func(name string) string { return name }), t)
	}
}
