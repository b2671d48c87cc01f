// Package docs_test checks the manual against the product.
package docs_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
)

func pages(t *testing.T) map[string]string {
	paths, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, path := range append(paths, "../README.md", "../examples/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

var (
	link  = regexp.MustCompile(`\]\(([^):# ]+)(#[^)]*)?\)`)
	block = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	// absent matches the faults that come only of a snippet's being part of a spec, or of its files' not being here.
	absent = regexp.MustCompile(`does not exist|no such file|gives no TIFF|matches no|needs "?data|has no (loss|optimizer)|is not used, as|there is no(ne| layer)|cannot read .*base.yaml|no model`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for path, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), match[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestSpecsAreValid(t *testing.T) {
	dir := t.TempDir()
	first := block.FindStringSubmatch(pages(t)["tutorial.md"])[1]
	for name, text := range map[string]string{"first.yaml": first, "base.yaml": "seed: 1"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for path, text := range pages(t) {
		for _, match := range block.FindAllStringSubmatch(text, -1) {
			snippet := match[1]
			whole := strings.Contains(snippet, "shapes:")
			if strings.HasPrefix(snippet, "source:") {
				snippet = "data:\n  train:\n    " + strings.ReplaceAll(snippet, "\n", "\n    ")
			}
			_, err := pipeline.CompileText(filepath.Join(dir, "snippet.yaml"), []byte(snippet), pipeline.Options{})
			if failure, ok := errors.AsType[*pipeline.SpecError](err); ok {
				for _, fault := range failure.Errors {
					if whole || !absent.MatchString(fault.Message) {
						t.Errorf("%s: %s\n%s", path, fault.Message, fault.Excerpt())
					}
				}
			}
		}
	}
}
