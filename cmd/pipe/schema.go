package main

import (
	"github.com/spf13/cobra"

	"github.com/pipe/pipe/pipeline"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema with which editors complete and check specs",
		Example: "  pipe schema > pipe.schema.json\n" +
			"  then start a spec with:  # yaml-language-server: $schema=pipe.schema.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.out.Write(pipeline.Schema())
			return err
		},
	}
}
