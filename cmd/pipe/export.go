package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
)

func (a *app) exportCommand() *cobra.Command {
	var file string
	var preprocess bool
	c := &cobra.Command{
		Use:   "export RUN_DIR --save FILE.onnx",
		Short: "Write a run's model as ONNX, for inference on batches of any size",
		Long: "Write a run's model as ONNX, for inference on batches of any size.\n\n" +
			"It gets the weights that the run would predict with; choose others with --set predict.weights=best, last or a file.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			export := pipeline.Export
			if preprocess {
				export = pipeline.ExportWithPreprocessing
			}
			result, err := export(args[0], file, a.options)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(result)
			}
			fmt.Fprint(a.out, describeExport(result))
			return nil
		},
	}
	c.Flags().StringVar(&file, "save", "", "the `FILE` to write, ending in .onnx")
	c.Flags().BoolVar(&preprocess, "preprocess", false, "put the input's ops and the table's encodings inside the file")
	return c
}

func describeExport(e *pipeline.Exported) *table {
	t := new(table)
	t.row("saved", e.File)
	t.row("weights", e.Weights)
	for _, input := range e.Inputs {
		t.row("input", fmt.Sprintf("%s: %v %v for each sample", input.Name, input.TypeName(), tensor.Shape(input.Shape)))
	}
	t.row("output", fmt.Sprintf("output: %v %v for each sample", e.OutputDType, tensor.Shape(e.OutputShape)))
	for _, part := range e.LeftOut {
		t.row("left out", part)
	}
	return t
}
