package text_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

const wordPiece = `{"normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
	"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[CLS]", 1]},
	"model": {"type": "WordPiece", "vocab": {"[UNK]": 0, "[CLS]": 1, "a": 2, "b": 3, "##a": 4, "##b": 5, "ab": 300, "中": 70000}}}`

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestSamples(t *testing.T) {
	files := sourcetest.Files{"2.txt": "bca", "10.txt": gzipped("éab\n"), "5.txt": "", "model/tokenizer.json": wordPiece, "words/1": "A ab", "words/2": "b 中 abba"}
	for options, want := range map[string][]string{
		"path: '*.txt', context: 3":                        {"int32[3][98 99 97] int32[3][99 97 195]", "int32[3][195 169 97] int32[3][169 97 98]"},
		"path: '*.txt', context: 3, tokenizer: characters": {"int32[3][2 3 1] int32[3][3 1 4]", "int32[3][4 1 2] int32[3][1 2 0]"},
		"path: words, context: 6, tokenizer: model":        {"int32[6][2 300 3 70000 300 5] int32[6][300 3 70000 300 5 4]"},
		// Of seven tokens, those from floor(1.4) to floor(5.6).
		"path: '*.txt', context: 2, shift: 1, part: [0.2, 0.8], tokenizer: characters": {"int32[2][3 1] int32[2][1 4]", "int32[2][1 4] int32[2][4 1]"},
	} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, "{text: {"+options+"}}", "", files), want...)
	}
	sourcetest.WantResumes(t, "{text: {path: a, context: 2, shift: 1}}", sourcetest.Files{"a": "abcdefghijkl"}, 10)
}

func TestRefusals(t *testing.T) {
	files := sourcetest.Files{"a": "abcdef", "latin": "one\ntwo\ncaf\xe9", "cut": gzipped("some text")[:20], "empty": "", "model/vocab.txt": "a", "bad.json": `{"model": {"type": "Unigram"}}`}
	for options, want := range map[string]string{
		"path: b, context: 2":                             "b does not exist",
		"path: '*.txt', context: 2":                       "matches no files",
		"path: a, context: 6":                             "the text has 6 tokens, but a sample needs 7",
		"path: a, context: 3, part: [0.5, 1]":             "part keeps 3 of the text's 6 tokens",
		"path: a, context: 2, part: [0.5, 0.5]":           "part must start before it ends",
		"path: latin, context: 2, tokenizer: characters":  "latin, line 3: the text is not valid UTF-8; save it as UTF-8",
		"path: cut, context: 2":                           "cut: the file is cut off",
		"path: empty, context: 2, tokenizer: characters":  "there are no characters",
		"path: a, context: 2, tokenizer: chars":           "a tokenizer is bytes, characters,",
		"path: a, context: 2, tokenizer: model":           "model has no tokenizer.json",
		"path: a, context: 2, tokenizer: model/vocab.txt": "is not a tokenizer.json",
		"path: a, context: 2, tokenizer: bad.json":        "bad.json: model: Unigram is not implemented",
	} {
		sourcetest.WantRefusal(t, "{text: {"+options+"}}", files, want)
	}
}

func TestCharactersAreTheTrainingFiles(t *testing.T) {
	const spec = "train: {source: {text: {path: a, context: 1, tokenizer: %s, part: [0, 0.5]}}}\nvalidation: {source: {text: {path: b, context: 1, tokenizer: characters}}}"
	d := sourcetest.Load(t, fmt.Sprintf(spec, "characters"), sourcetest.Files{"a": "aabz\n", "b": "zb"}, stages.Part{})
	sourcetest.WantSamples(t, d.Validation, "int32[1][3] int32[1][2]")

	d = sourcetest.Compile(sourcetest.WriteSpec(t, fmt.Sprintf(spec, "characters"), sourcetest.Files{"a": "aabz\n", "b": "zb\nbé"}), stages.Part{})
	sourcetest.WantError(t, d.Faults.Errors()[0], `b, line 2: the character 'é' (U+00E9) is not among`, "tokenizer: bytes")
	d = sourcetest.Compile(sourcetest.WriteSpec(t, fmt.Sprintf(spec, "bytes"), sourcetest.Files{"a": "aabz\n", "b": "zb"}), stages.Part{})
	sourcetest.WantError(t, d.Faults.Errors()[0], "characters are those of data.train")
}

func TestSharedTextIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		train, validation string
		split             float64
		warned            bool
	}{
		{"part: [0, 0.5]", "{source: {text: {path: a, context: 2, part: [0.5, 1]}}}", 0, false},
		{"", "{source: {text: {path: a, context: 2, part: [0.5, 1]}}}", 0, true},
		{"", "{}", 0.5, false},
		{"shift: 1", "{}", 0.5, true},
	} {
		spec := fmt.Sprintf("train: {source: {text: {path: a, context: 2, %s}}}\nvalidation: %s", c.train, c.validation)
		found := sourcetest.Load(t, spec, sourcetest.Files{"a": "abcdefghijkl"}, stages.Part{Split: c.split}).Faults.Warnings()
		if warned := len(found) == 1 && found[0].Name == warning.SplitLeak; warned != c.warned {
			t.Errorf("%s: got the warnings %v", spec, found)
		}
	}
}

// allTokens reads a dataset whose samples do not overlap.
func allTokens(t *testing.T, d *stages.Dataset) (ids []int32) {
	it, err := d.Open(t.Context(), stages.Options{Passes: 1})
	if err != nil {
		t.Error(err)
		return nil
	}
	defer it.Close()
	for b, err := it.Next(t.Context()); err == nil; b, err = it.Next(t.Context()) {
		ids = append(ids, tensor.View[int32](b.Fields[0].Data)...)
	}
	return ids
}

func TestALargeTextIsTokenizedOnceIntoTheCache(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("PIPE_CACHE_DIR", cache)
	var text strings.Builder
	words, draw := []string{"a", "ab", "b", " ", "\n", "Á", "中", strings.Repeat(" ", 100)}, rand.New(rand.NewPCG(1, 2))
	for text.Len() <= 4<<20 {
		text.WriteString(words[draw.IntN(len(words))])
	}
	whole, err := tokenizer.Parse([]byte(wordPiece))
	sourcetest.Must(t, err)
	want, err := whole.Encode(nil, text.String())
	sourcetest.Must(t, err)
	want = want[:(len(want)-1)/1000*1000]

	spec := sourcetest.WriteSpec(t, "train: {source: {text: {path: a, context: 1000, tokenizer: t.json}}}", sourcetest.Files{"a": text.String(), "t.json": wordPiece})
	cached := func() []string {
		paths, _ := fs.Glob(os.DirFS(cache), "*/tokens-*[0-9a-f]")
		return paths
	}
	first, second := sourcetest.Compile(spec, stages.Part{}).Train, sourcetest.Compile(spec, stages.Part{}).Train
	if len(cached()) > 0 {
		t.Error("checking the spec tokenized all the text")
	}
	var both sync.WaitGroup
	for _, d := range []*stages.Dataset{first, second} {
		both.Go(func() {
			if got := allTokens(t, d); !slices.Equal(got, want) {
				t.Errorf("got %d tokens that differ from the %d of the whole text", len(got), len(want))
			}
		})
	}
	both.Wait()
	if len(cached()) != 1 {
		t.Fatalf("the cache holds %q", cached())
	}

	sourcetest.Must(t, os.Truncate(filepath.Join(cache, cached()[0]), 1000))
	_, err = sourcetest.ReadPass(t, sourcetest.Compile(spec, stages.Part{}).Train, stages.Position{})
	sourcetest.WantError(t, err, "damaged; remove it")

	// A changed file has another place in the cache, and its fault is found by its line.
	path := filepath.Join(filepath.Dir(spec), "a")
	sourcetest.Must(t, os.WriteFile(path, []byte(text.String()[:text.Len()-1]+"\xff"), 0o666))
	sourcetest.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
	_, err = sourcetest.ReadPass(t, sourcetest.Compile(spec, stages.Part{}).Train, stages.Position{})
	sourcetest.WantError(t, err, fmt.Sprintf("a, line %d: the text is not valid UTF-8", 1+strings.Count(text.String()[:text.Len()-1], "\n")))
}
