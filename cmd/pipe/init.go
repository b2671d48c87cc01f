package main

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/schema"
)

//go:embed templates/*.yaml
var templates embed.FS

// templateNames starts with the default.
var templateNames = []string{"classify", "segment", "volumes", "tabular", "finetune", "text", "prefetch"}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "init [" + strings.Join(templateNames, "|") + "]",
		Short:     "Print a spec to start from, which runs with no files",
		Example:   "  pipe init > spec.yaml && pipe run spec.yaml",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), knownTemplate),
		ValidArgs: templateNames,
		RunE: func(_ *cobra.Command, args []string) error {
			name := append(args, templateNames[0])[0]
			spec, err := templates.ReadFile("templates/" + name + ".yaml")
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]string{"template": name, "spec": string(spec)})
			}
			_, err = a.out.Write(spec)
			return err
		},
	}
}

func knownTemplate(_ *cobra.Command, args []string) error {
	if len(args) == 1 && !slices.Contains(templateNames, args[0]) {
		return fmt.Errorf("%q is not a template%s", args[0], schema.Suggest(args[0], templateNames))
	}
	return nil
}
