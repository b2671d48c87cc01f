package main

import (
	"fmt"
	"io"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
)

// app holds what the commands share.
type app struct {
	out, errs io.Writer // results; logs and progress

	options  pipeline.Options
	logLevel string
	json     bool
	progress *progress
	started  bool // whether the command line was understood
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:               "pipe",
		Short:             "Train neural networks from a YAML spec",
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: a.start,
	}
	root.SetOut(a.out)
	root.SetErr(a.errs)
	flags := root.PersistentFlags()
	flags.StringArrayVar(&a.options.Set, "set", nil, "override a value of the spec, as `PATH=VALUE` (repeatable)")
	flags.StringVar(&a.options.Device, "device", "", "the `KIND` of device: auto, cpu or cuda")
	flags.StringVar(&a.logLevel, "log-level", "", "the `LEVEL` of logs: debug, info, warn, error or off (default info)")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	root.AddCommand(
		a.addStrict(a.runCommand()), a.addStrict(a.validateCommand()), a.addStrict(a.compareCommand()),
		a.predictCommand(), a.serveCommand(), a.runsCommand(), a.planCommand(), a.peekCommand(), a.devicesCommand(),
		a.initCommand(), a.exportCommand(), a.generateCommand(), a.schemaCommand(), a.versionCommand(),
	)
	completeFlags(root)
	return root
}

// flagValues lists what shells offer after a flag, in place of files.
var flagValues = map[string][]string{
	"device":    {"auto", "cpu", "cuda"},
	"log-level": {"debug", "info", "warn", "error", "off"},
	"only":      {"train", "test", "predict"},
	"data":      {"train", "validation", "test", "predict"},
	"prefetch":  {"none,host", "none,device", "none,host,device"},
	"set":       nil,
}

func completeFlags(c *cobra.Command) {
	for name, values := range flagValues {
		// This fails only for a flag that the command lacks, has from its parent, or completes in its own way.
		_ = c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, sub := range c.Commands() {
		completeFlags(sub)
	}
}

// start reads the settings, and sets up the logs.
func (a *app) start(*cobra.Command, []string) error {
	s, err := loadSettings(a.logLevel)
	if err != nil {
		return err
	}
	a.progress = newProgress(a.errs, s.level() <= hclog.Info && s.LogFormat == "text")
	a.options.DefaultDevice, a.options.Runs, a.options.Libraries = s.Device, s.Runs, s.Libraries
	a.options.CacheDir, a.options.CacheSize = s.Cache.Dir, schema.Bytes(s.Cache.Size)
	a.options.Logger = hclog.New(&hclog.LoggerOptions{
		Level: s.level(), Output: a.progress, JSONFormat: s.LogFormat == "json", TimeFormat: s.timeFormat(),
	})
	a.started = true
	return nil
}

// compile compiles a spec, and logs its warnings.
func (a *app) compile(path string, run pipeline.RunOptions) (*pipeline.Plan, error) {
	plan, err := pipeline.CompileFor(path, a.options, run)
	if err != nil {
		return nil, err
	}
	for _, fault := range plan.Warnings() {
		a.options.Logger.Warn(fault.Error(), warning.Key, fault.Name)
	}
	return plan, nil
}

// addStrict gives a command the flag --strict.
func (a *app) addStrict(c *cobra.Command) *cobra.Command {
	c.Flags().BoolVar(&a.options.Strict, "strict", false, "fail on any warning that the spec does not allow")
	return c
}

// specs asks for a spec, and allows up to most of them.
func specs(most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("%s needs a spec; pipe init prints one to start from", c.Name())
		}
		return cobra.MaximumNArgs(most)(c, args)
	}
}

func specFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}
