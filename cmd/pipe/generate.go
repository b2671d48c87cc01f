package main

import (
	"bytes"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/pipeline"
)

func (a *app) generateCommand() *cobra.Command {
	var o pipeline.GenerateOptions
	c := &cobra.Command{
		Use:               "generate RUN_DIR --prompt TEXT",
		Short:             "Continue a text with a run's language model",
		Example:           `  pipe generate runs/gpt --prompt "Once upon a time" --temperature 0.8 --top-k 40`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(c *cobra.Command, args []string) error {
			line := &openLine{to: a.out}
			defer line.end()
			if !a.json {
				o.Stream = line
			}
			text, err := pipeline.Generate(c.Context(), args[0], o, a.options)
			if err != nil || !a.json {
				return err
			}
			return a.printJSON(text)
		},
	}
	c.Flags().StringVar(&o.Prompt, "prompt", "", "the `TEXT` to continue")
	c.Flags().IntVar(&o.Tokens, "tokens", 200, "add at most `N` tokens")
	c.Flags().Float64Var(&o.Temperature, "temperature", 1, "divide the logits by `T`; 0 takes the likeliest token")
	c.Flags().IntVar(&o.TopK, "top-k", 0, "draw only from the `K` likeliest tokens (default all)")
	c.Flags().Int64Var(&o.Seed, "seed", 0, "the seed of the draws; another `N` gives another text")
	return c
}

// openLine remembers whether what was written ends within a line. It drops carriage returns, which a text with Windows'
// line ends has, and which would be printed as control characters are.
type openLine struct {
	to   io.Writer
	open bool
}

func (l *openLine) Write(p []byte) (int, error) {
	if len(p) > 0 {
		l.open = p[len(p)-1] != '\n'
	}
	_, err := l.to.Write(bytes.ReplaceAll(p, []byte("\r"), nil))
	return len(p), err
}

func (l *openLine) end() {
	if l.open {
		fmt.Fprintln(l.to)
	}
}
