package tokenizer_test

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tokenizer"
)

// recording is a tokenizer.json with what Hugging Face's tokenizers made of some texts. testdata/agree.py writes them.
type recording struct {
	File      string
	MaxLength int `json:"max_length"`
	Cases     []struct {
		Text, Decoded string
		IDs, Sequence []int32
	}

	name      string
	tokenizer *tokenizer.Tokenizer
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readRecording(t testing.TB, path string) *recording {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	must(t, err)
	r := &recording{name: strings.TrimSuffix(filepath.Base(path), ".json.gz")}
	must(t, json.NewDecoder(text).Decode(r))
	r.tokenizer, err = tokenizer.Parse([]byte(r.File))
	must(t, err)
	return r
}

func recordings(t testing.TB) (all []*recording) {
	t.Helper()
	folder := cmp.Or(os.Getenv("PIPE_TOKENIZER_CASES"), "testdata")
	paths, _ := filepath.Glob(filepath.Join(folder, "*.json.gz"))
	if len(paths) == 0 {
		t.Fatalf("%s has no recordings", folder)
	}
	for _, path := range paths {
		all = append(all, readRecording(t, path))
	}
	return all
}

func TestAgreesWithTokenizers(t *testing.T) {
	for _, r := range recordings(t) {
		differ, tokens := 0, 0
		for _, c := range r.Cases {
			ids, err := r.tokenizer.Encode(nil, c.Text)
			must(t, err)
			sequence, err := r.tokenizer.EncodeSequence(nil, c.Text, r.MaxLength)
			must(t, err)
			decoded := r.tokenizer.Decode(c.IDs)
			if tokens += len(ids); slices.Equal(ids, c.IDs) && slices.Equal(sequence, c.Sequence) && decoded == c.Decoded {
				continue
			}
			if differ++; differ <= 3 {
				t.Errorf("%s: %+q\n got %v, cut to %v, decoded as %+q\nwant %v, cut to %v, decoded as %+q", r.name, c.Text, ids, sequence, decoded, c.IDs, c.Sequence, c.Decoded)
			}
		}
		t.Logf("%s: %d of %d strings agree, with %d tokens", r.name, len(r.Cases)-differ, len(r.Cases), tokens)
	}
}

// checkCuts cuts a text at every place that LastCut offers, and gives their number.
func checkCuts(t *testing.T, r *recording, text string) (cuts int) {
	t.Helper()
	whole, err := r.tokenizer.Encode(nil, text)
	must(t, err)
	for at := r.tokenizer.LastCut([]byte(text)); at > 0; at = r.tokenizer.LastCut([]byte(text[:at])) {
		ids, _ := r.tokenizer.Encode(nil, text[:at])
		if ids, _ = r.tokenizer.Encode(ids, text[at:]); !slices.Equal(ids, whole) {
			t.Fatalf("%s: %+q and %+q give %v, but together %v", r.name, text[:at], text[at:], ids, whole)
		}
		cuts++
	}
	return cuts
}

func TestCutsChangeNoID(t *testing.T) {
	for _, r := range recordings(t) {
		cuts := 0
		for _, c := range r.Cases {
			cuts += checkCuts(t, r, c.Text)
		}
		if cuts < len(r.Cases) {
			t.Errorf("%s: only %d cuts in %d texts", r.name, cuts, len(r.Cases))
		}
	}
}

func FuzzEncode(f *testing.F) {
	all := recordings(f)
	for _, c := range all[0].Cases[:8] {
		f.Add(c.Text)
	}
	gpt2 := readRecording(f, "testdata/small-gpt2.json.gz").tokenizer
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text[:min(len(text), 200)], "?")
		for _, r := range all {
			checkCuts(t, r, text)
		}
		// Only the added tokens, which swallow spaces or are not written in bytes, keep a text from coming back.
		ids, _ := gpt2.Encode(nil, text)
		if got := gpt2.Decode(ids); got != text && !strings.Contains(text, "<") && !strings.Contains(text, "Café") {
			t.Errorf("%+q came back as %+q", text, got)
		}
	})
}
