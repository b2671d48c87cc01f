package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
)

// timedGuide prints speeds and verdicts that depend on the clock, so its specs are checked but its commands are not run.
const timedGuide = "input-pipeline.md"

// published matches the model that a guide's spec names.
var published = regexp.MustCompile(`model: hf://([^\s}]+)`)

// TestGuides follows each guide as a reader would. It saves each spec and Go program under the name on its first line,
// runs the commands of each console block, and compares what they print with what the guide shows.
func TestGuides(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the command, and trains several small models")
	}
	pipe := build(t, "../cmd/pipe")
	sampleData := build(t, "../examples/sampledata")
	index := read(t, "guides/README.md")

	for path, text := range pages(t, "guides/*.md") {
		name := filepath.Base(path)
		if name == "README.md" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !strings.Contains(index, "("+name+")") {
				t.Error("guides/README.md does not list it")
			}
			for _, model := range published.FindAllStringSubmatch(text, -1) {
				if !slices.Contains(strings.Fields(os.Getenv("PIPE_MODELS")), model[1]) {
					t.Skipf("PIPE_MODELS does not list %s; .ci/check-models downloads it", model[1])
				}
			}
			sh := shell{t: t, pipe: pipe, dir: t.TempDir()}
			sh.execute(sampleData, "data")
			sh.dir = filepath.Join(sh.dir, "data")
			for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
				switch language, code := block[1], block[2]; {
				case language == "go":
					sh.save(code)
				case language == "yaml":
					if warnings, err := pipeline.Validate(sh.save(code), pipeline.Options{}); err != nil || len(warnings) > 0 {
						t.Errorf("want a valid spec with no warnings, got %v, %v", err, warnings)
					}
				case language == "console" && name != timedGuide:
					sh.replay(code)
				}
			}
		})
	}
}

// build compiles a package or a Go file against this module, and gives the program's path.
func build(t *testing.T, source string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program.exe")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("go build %s: %v\n%s", source, err, output)
	}
	return program
}

// shell runs the few commands that the guides use, on any operating system.
type shell struct {
	t    *testing.T
	pipe string // the path of the command
	dir  string // the reader's working folder
}

var fileName = regexp.MustCompile(`^(?:#|//) (\w+\.\w+)\n`)

// save writes a code block to the file that its first line names, and gives that file's path.
func (sh shell) save(code string) string {
	match := fileName.FindStringSubmatch(code)
	if match == nil {
		sh.t.Fatalf("the first line should be a comment with the file's name:\n%s", code)
	}
	path := filepath.Join(sh.dir, match[1])
	write(sh.t, path, code)
	return path
}

// replay runs each line of a transcript that starts with "$ ", and checks its output against the lines below it.
func (sh shell) replay(transcript string) {
	for _, entry := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, shown, _ := strings.Cut(entry, "\n")
		if output := filepath.ToSlash(sh.run(strings.Fields(command))); !shows(shown, output) {
			sh.t.Errorf("%s printed:\n%s\nbut the guide shows:\n%s", command, output, shown)
		}
	}
}

func (sh shell) run(args []string) string {
	last := filepath.Join(sh.dir, args[len(args)-1])
	switch args[0] {
	case "pipe":
		return sh.execute(sh.pipe, args[1:]...)
	case "go": // go run FILE
		return sh.execute(build(sh.t, last))
	case "cat":
		return read(sh.t, last)
	case "head": // head -n COUNT FILE
		count, err := strconv.Atoi(args[2])
		if err != nil {
			sh.t.Fatal(err)
		}
		return strings.Join(strings.SplitAfter(read(sh.t, last), "\n")[:count], "")
	case "ls":
		entries, err := os.ReadDir(last)
		if err != nil {
			sh.t.Fatal(err)
		}
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return strings.Join(names, "\n")
	}
	sh.t.Fatalf("this test cannot run %q", args)
	return ""
}

// execute runs a program on the CPU, without the developer's own settings, and gives its stdout and stderr together.
func (sh shell) execute(program string, args ...string) string {
	cmd := exec.CommandContext(sh.t.Context(), program, args...)
	cmd.Dir = sh.dir
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+sh.dir, "PIPE_DEVICE=cpu", "CUDA_VISIBLE_DEVICES=")
	output, err := cmd.CombinedOutput()
	if err != nil {
		sh.t.Fatalf("%q: %v\n%s", args, err, output)
	}
	return string(output)
}

var number = regexp.MustCompile(`-?\d[\d.,]*(e-?\d+)?`)

// shows says whether a guide's text matches the output. In that text, "…" stands for anything. The values of numbers
// are not compared, because rounding differs between processors, and so the spacing of columns is not compared either.
func shows(shown, output string) bool {
	simplify := func(text string) string {
		return strings.Join(strings.Fields(number.ReplaceAllString(text, "N")), "")
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(simplify(shown)), "…", ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(simplify(output))
}

func TestShows(t *testing.T) {
	const output = "device cpu\nloss   0.25\nsaved to /tmp/run\n"
	for shown, want := range map[string]bool{
		"…\nloss 2.5e-1\nsaved to …/run": true,
		"loss 0.25\n…":                   false, // an omitted line must be marked
		"…\naccuracy 0.25\n…":            false,
		"…\nloss NaN\n…":                 false,
	} {
		if got := shows(shown, output); got != want {
			t.Errorf("shows(%q) is %t, want %t", shown, got, want)
		}
	}
}
