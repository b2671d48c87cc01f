package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/pipeline"
)

func (a *app) predictCommand() *cobra.Command {
	var in pipeline.Inputs
	var text bool
	c := &cobra.Command{
		Use:   "predict RUN_DIR INPUT...",
		Short: "Predict for images, folders, tables, volumes or texts with a run's model",
		Long: "Predict for images, folders, tables, volumes or texts with a run's model.\n\n" +
			"The inputs are read as the run's validation data was, and need no targets. The run's folder is left as it is.",
		Example: "  pipe predict runs/photos new/cat.jpg --top 3\n  pipe predict runs/houses unsold.csv --save prices.csv\n" +
			`  pipe predict runs/reviews --text "Not bad at all"`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(c *cobra.Command, args []string) (err error) {
			if text {
				in.Texts = args[1:]
			} else {
				in.Paths = args[1:]
			}
			model, err := pipeline.Load(c.Context(), args[0], a.options)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, model.Close()) }()
			result, err := model.Predict(c.Context(), in)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(result)
			}
			a.printPredictions(result)
			return nil
		},
	}
	c.Flags().BoolVar(&text, "text", false, "take each input for a text, and not for a path")
	c.Flags().IntVar(&in.Top, "top", 0, "show the `K` likeliest classes")
	c.Flags().StringVar(&in.Save, "save", "", "also write the predictions to `FILE`: .csv, .npy, .npz, .tif, .nii.gz or a folder")
	return c
}

// mostRows is the most rows that are printed of predictions that are saved.
const mostRows = 10

func (a *app) printPredictions(all *pipeline.Predictions) {
	shown, t := all.Predictions, new(table)
	if all.Saved != nil {
		shown = shown[:min(len(shown), mostRows)]
	}
	classes := slices.ContainsFunc(shown, func(p pipeline.Prediction) bool { return p.Class != nil })
	outputs := slices.Sorted(maps.Keys(shown[0].Outputs))
	head := []any{"sample"}
	if classes {
		head = append(head, "class", "probability")
	} else if outputs == nil {
		head = append(head, "output")
	}
	for _, name := range outputs {
		head = append(head, name)
	}
	t.row(head...)
	for _, p := range shown {
		addPrediction(t, p, classes, outputs, all.Saved != nil)
	}
	fmt.Fprint(a.out, t)
	if len(shown) < len(all.Predictions) {
		fmt.Fprintf(a.out, "… and %d more\n", len(all.Predictions)-len(shown))
	}
	if all.Saved != nil {
		fmt.Fprintf(a.out, "Saved %s to %s.\n", count(len(all.Predictions), "prediction"), strings.Join(all.Saved, ", "))
	}
}

func addPrediction(t *table, p pipeline.Prediction, classes bool, outputs []string, saved bool) {
	row := []any{oneLine(p.Sample)}
	switch {
	case p.Labels != nil && p.Top == nil:
		row = append(row, oneLine(strings.Join(p.Labels, ", ")), fmt.Sprintf("%.4f", *p.Probability))
	case p.Class != nil:
		row = append(row, oneLine(*p.Class), fmt.Sprintf("%.4f", *p.Probability))
	case classes:
		row = append(row, "none", "")
	case outputs == nil:
		row = append(row, describeOutput(pipeline.Field{Tensor: p.Output.Tensor}, saved))
	}
	for _, name := range outputs {
		row = append(row, describeOutput(pipeline.Field{Tensor: p.Outputs[name].Tensor}, saved))
	}
	t.row(row...)
	for _, next := range p.Top[min(1, len(p.Top)):] {
		t.row("", oneLine(next.Class), fmt.Sprintf("%.4f", next.Probability))
	}
}

// oneLine quotes a text that would not show as one cell, and shortens a long one.
func oneLine(text string) string {
	const most = 60
	if letters := []rune(text); len(letters) > most {
		text = "…" + string(letters[len(letters)-most:])
	}
	if text == "" || strings.TrimSpace(text) != text || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// describeOutput lists a few values, or else says what they are.
func describeOutput(f pipeline.Field, saved bool) string {
	const most = 12
	switch {
	case f.Data == nil && saved:
		return "see the file"
	case f.Data == nil:
		return "none"
	case f.Shape.Size() > most && saved:
		return fmt.Sprint(f.Type)
	case f.Shape.Size() > most:
		return fmt.Sprintf("%v; to get it, add --save or --json", f.Type)
	}
	var texts []string
	for _, v := range pipeline.Values(f) {
		if v > -1e15 && v < 1e15 && (v <= -1e5 || v >= 1e5) {
			texts = append(texts, strconv.FormatFloat(v, 'f', 0, 64))
		} else {
			texts = append(texts, strconv.FormatFloat(v, 'g', 6, 64))
		}
	}
	return strings.Join(texts, " ")
}
