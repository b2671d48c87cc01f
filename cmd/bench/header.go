package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/pipe/pipe/internal/kernel/isa"
)

// header prints what the figures depend on: the machine, the versions, the data and the method.
func (b *bench) header(ctx context.Context) error {
	versions, err := output(exec.CommandContext(ctx, b.options.pipe, "version"))
	if err != nil {
		return err
	}
	for _, p := range b.peers {
		versions += fmt.Sprintf("; %s %s", p.name, p.version)
	}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has it.

	lines := []string{
		fmt.Sprintf("Processor: %s, %s, %s, %s/%s.", processor(string(cpuinfo)), threads(runtime.GOMAXPROCS(0)), isa.Best(), runtime.GOOS, runtime.GOARCH),
		fmt.Sprintf("Versions: %s.", versions),
	}
	lines = append(lines, b.notes...)
	for _, d := range datasets {
		if f, ok := b.data[d]; ok {
			lines = append(lines, fmt.Sprintf("%s: %s.", d.name, f.origin()))
		}
	}
	lines = append(lines, fmt.Sprintf("Method: -rounds %d -span %v. A figure is the median of the rounds; "+
		"the spread, in brackets, is (slowest − fastest) / median.", b.options.method.rounds, b.options.method.span))
	fmt.Fprintf(b.out, "# Benchmark\n\n- %s\n", strings.Join(lines, "\n- "))
	return nil
}

// processor finds the name and generation of the first processor in the text of /proc/cpuinfo.
// A virtual machine's name often leaves out the generation.
func processor(cpuinfo string) string {
	first, _, _ := strings.Cut(cpuinfo, "\n\n")
	fields := map[string]string{}
	for line := range strings.Lines(first) {
		key, value, _ := strings.Cut(line, ":")
		fields[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	switch name := fields["model name"]; {
	case name == "":
		return "unnamed"
	case fields["cpu family"] == "":
		return name
	default:
		return fmt.Sprintf("%s (family %s, model %s)", name, fields["cpu family"], fields["model"])
	}
}
