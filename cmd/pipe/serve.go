package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
)

func (a *app) serveCommand() *cobra.Command {
	var o pipeline.ServeOptions
	var maxBody string
	c := &cobra.Command{
		Use:   "serve RUN_DIR",
		Short: "Serve a run's model over HTTP",
		Long: "Serve a run's model over HTTP.\n\n" +
			"POST /predict takes a file or a JSON row, and answers as pipe predict --json does. The routes under /v2 are those of the\n" +
			"Open Inference Protocol, and /metrics is for Prometheus. If PIPE_SERVE_TOKEN is set, requests need it as a bearer token.",
		Example:           "  pipe serve runs/photos &\n  curl --data-binary @cat.jpg http://127.0.0.1:8080/predict",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(c *cobra.Command, args []string) (err error) {
			if o.MaxBody, err = schema.ParseBytes(maxBody); err != nil || o.MaxBody < 1 || o.MaxBatch < 1 {
				a.started = false
				return fmt.Errorf("--max-body needs a size such as 32MB, and --max-batch a number from 1; got %q and %d", maxBody, o.MaxBatch)
			}
			o.Token, o.Version = os.Getenv("PIPE_SERVE_TOKEN"), version()
			if a.json {
				o.Ready = func(address string) { _ = a.printJSON(map[string]string{"url": "http://" + address}) } // The log has it too.
			}
			return pipeline.Serve(c.Context(), args[0], o, a.options)
		},
	}
	c.Flags().StringVar(&o.Listen, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on")
	c.Flags().IntVar(&o.MaxBatch, "max-batch", 32, "run at most `N` samples together")
	c.Flags().StringVar(&maxBody, "max-body", "32MB", "refuse requests over this `SIZE`")
	return c
}
