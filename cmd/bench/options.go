package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// options are what the command line chooses.
type options struct {
	method        method
	sections      []section
	workloads     []workload
	pipe, install string
	isbi, fashion string
}

// parseOptions prints what is wrong with a command line to messages, and also returns it as an error.
func parseOptions(args []string, messages io.Writer) (options, error) {
	o := options{sections: sections, workloads: workloads}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(messages)
	flags.Func("sections", "the `list` to print (default "+join(sections)+")", choose(&o.sections))
	flags.Func("workloads", "the `list` for race and scaling (default "+join(workloads)+")", choose(&o.workloads))
	flags.IntVar(&o.method.rounds, "rounds", 3, "the measurements of each figure")
	flags.DurationVar(&o.method.span, "span", 4*time.Second, "the steady work that one measurement aims at")
	flags.StringVar(&o.pipe, "pipe", "", "the `binary` to time (default: built from this clone)")
	flags.StringVar(&o.install, "install", "", "a `folder` in which to make the peers from conda-forge, or find them again")
	flags.StringVar(&o.isbi, "isbi", "", "the `folder` of the ISBI 2012 stacks (default: generated)")
	flags.StringVar(&o.fashion, "fashion", "", "the `folder` of Fashion-MNIST (default: Debian's if it is installed, or generated)")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	var err error
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; name workloads with -workloads", flags.Arg(0))
	case o.method.rounds < 1 || o.method.span <= 0:
		err = errors.New("-rounds and -span must be above 0")
	}
	if err != nil {
		fmt.Fprintln(messages, err)
	}
	return o, err
}

// choose parses a list of names with commas between them, and leaves only those in chosen.
func choose[T fmt.Stringer](chosen *[]T) func(string) error {
	all := *chosen
	return func(list string) error {
		*chosen = nil
		for name := range strings.SplitSeq(list, ",") {
			i := slices.IndexFunc(all, func(t T) bool { return t.String() == name })
			if i < 0 {
				return fmt.Errorf("%q is not one of %s", name, join(all))
			}
			*chosen = append(*chosen, all[i])
		}
		return nil
	}
}

func join[T fmt.Stringer](all []T) string {
	var names []string
	for _, t := range all {
		names = append(names, t.String())
	}
	return strings.Join(names, ",")
}
