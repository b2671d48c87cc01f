// Package docs_test checks the manual against the product.
package docs_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/storage/remote/remotetest"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline"
)

// pages gives the text of each file that matches a pattern, by its path.
func pages(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			texts[path] = read(t, path)
		}
	}
	return texts
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
	codeBlock   = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	// incomplete matches the errors that a snippet has only because it is part of a spec, or its files are not here.
	incomplete = regexp.MustCompile(`does not exist|no such file|has no bucket|gives no TIFF|matches no|needs "?data|has no (loss|optimizer)|is not used, as|there is no(ne| layer)|no model`)
)

// anchors gives the names by which GitHub links to a page's headings.
func anchors(page string) []string {
	var names []string
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	for path, text := range pages(t, "*.md", "guides/*.md", "../README.md", "../examples/README.md") {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", path, target, anchor)
			}
		}
	}
}

func TestSnippetsAreValid(t *testing.T) {
	dir := t.TempDir()
	remotetest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { // It has no bucket and no model.
		if strings.Contains(r.URL.Path, "/resolve/") {
			remotetest.Hub{Dir: dir}.ServeHTTP(w, r)
		} else {
			remotetest.S3{Dir: dir}.ServeHTTP(w, r)
		}
	}))
	write(t, filepath.Join(dir, "base.yaml"), "seed: 1")
	for path, text := range pages(t, "*.md", "../README.md") {
		for _, match := range codeBlock.FindAllStringSubmatch(text, -1) {
			language, snippet := match[1], match[2]
			if language != "yaml" {
				continue
			}
			whole := strings.Contains(snippet, "shapes:")
			if strings.HasPrefix(snippet, "stages:") {
				snippet = "source: {image_folder: photos}\n" + snippet
			}
			if strings.HasPrefix(snippet, "source:") {
				snippet = "data:\n  train:\n    " + strings.ReplaceAll(snippet, "\n", "\n    ")
			}
			_, err := pipeline.CompileText(filepath.Join(dir, "snippet.yaml"), []byte(snippet), pipeline.Options{})
			if failure, ok := errors.AsType[*pipeline.SpecError](err); ok {
				for _, fault := range failure.Errors {
					if whole || !incomplete.MatchString(fault.Message) {
						t.Errorf("%s: %s\n%s", path, fault.Message, fault.Excerpt())
					}
				}
			}
		}
	}
}

func TestTheOpThatIsShownIsTheRealOne(t *testing.T) {
	shown := codeBlock.FindStringSubmatch(read(t, "extending.md"))[2]
	if !strings.HasSuffix(read(t, "../internal/program/moments.go"), shown) {
		t.Error("extending.md and moments.go differ")
	}
}

func TestEveryWarningHasAnExample(t *testing.T) {
	var listed []string
	for _, section := range strings.Split(read(t, "warnings.md"), "\n### ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		if listed = append(listed, name); !strings.Contains(text, "```") {
			t.Errorf("%s has no example", name)
		}
	}
	slices.Sort(listed)
	if names := slices.Sorted(slices.Values(warning.Names())); !slices.Equal(listed, names) {
		t.Errorf("the page lists\n%v\nbut the warnings are\n%v", listed, names)
	}
}
