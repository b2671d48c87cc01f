package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const module = "github.com/pipe/pipe"

//go:embed specs/*.yaml peers/*.py
var files embed.FS

// A section is one part of the report.
type section struct {
	name, title string
	print       func(*bench, context.Context) error
}

func (s section) String() string { return s.name }

var sections = []section{
	{"race", "Against the peers", (*bench).race},
	{"kernels", "Kernels", (*bench).kernels},
	{"scaling", "Threads", (*bench).scaling},
	{"cores", "A model of many cores", (*bench).cores},
	{"launch", "Launch", (*bench).launch},
	{"mesh", "Meshes", (*bench).mesh},
	{"remote", "Remote data", (*bench).remote},
}

// bench is one run of the benchmark.
type bench struct {
	options  options
	out, log io.Writer
	dir      string // holds the embedded files, and the folders of runs
	data     map[*dataset]folder
	peers    []peer   // those that were found
	notes    []string // a line for each peer that was not found
	failed   []string
}

// run prints the report on out, and its progress on log. It carries on past a contender that fails.
func run(ctx context.Context, o options, out, log io.Writer) error {
	dir, err := os.MkdirTemp("", "pipe-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	b := &bench{options: o, out: out, log: log, dir: dir}
	for _, prepare := range []func(context.Context) error{b.unpack, b.findData, b.findPipe, b.findPeers, b.header} {
		if err := prepare(ctx); err != nil {
			return err
		}
	}
	for _, s := range o.sections {
		fmt.Fprintf(out, "\n## %s\n\n", s.title)
		if err := s.print(b, ctx); err != nil {
			return err
		}
	}
	if len(b.failed) > 0 {
		return fmt.Errorf("these failed: %s", strings.Join(b.failed, "; "))
	}
	return nil
}

func (b *bench) hasSection(name string) bool {
	for _, s := range b.options.sections {
		if s.name == name {
			return true
		}
	}
	return false
}

func (b *bench) unpack(context.Context) error { return os.CopyFS(b.dir, files) }

// findPipe builds pipe as a release is built, unless one was named.
func (b *bench) findPipe(ctx context.Context) error {
	if b.options.pipe != "" {
		return nil
	}
	fmt.Fprintln(b.log, "building pipe")
	build := exec.CommandContext(ctx, "go", "build", "-o", b.dir, module+"/cmd/pipe")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := output(build); err != nil {
		return fmt.Errorf("%w\nrun this in a clone, or name a binary with -pipe", err)
	}
	b.options.pipe = filepath.Join(b.dir, "pipe")
	return nil
}

// output runs a command and returns what it prints.
func output(c *exec.Cmd) (string, error) {
	text, err := c.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", c.Args[0], err, tail(exit.Stderr))
	}
	return strings.TrimSpace(string(text)), err
}

// tail is the end of a log, where a program says why it stopped.
func tail(log []byte) string {
	return strings.TrimSpace(string(log[max(len(log)-2000, 0):]))
}
