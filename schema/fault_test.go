package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pipe/pipe/schema"
)

func TestFaultForms(t *testing.T) {
	inFolder(t)
	fault := load(t, "name: é\ntrain: {epochs: 'é', split: 0.5}").faults.Errors()[0]
	equal(t, "excerpt", fault.Excerpt(), "    2 | train: {epochs: 'é', split: 0.5}\n      |                 ^^^")

	fault.Message = "m"
	data, err := json.Marshal(fault)
	equal(t, "error", err, nil)
	equal(t, "JSON", string(data), `{"file":"s.yaml","line":2,"column":17,"message":"m"}`)
	equal(t, "an override's excerpt", load(t, "seed: 1", "seed=x").faults.Errors()[0].Excerpt(), "")
}

func TestExcerptOfALongLineIsCut(t *testing.T) {
	inFolder(t)
	long := strings.Repeat("a", 1000)
	line, carets, _ := strings.Cut(load(t, "{name: "+long+", seed: x, x-a: "+long+"}").faults.Errors()[0].Excerpt(), "\n")
	if len(line) > 220 || line[len(carets)-1] != 'x' {
		t.Errorf("got\n%s\n%s", line, carets)
	}
}

func TestFaultsAreSortedWithoutRepeats(t *testing.T) {
	inFolder(t)
	l := load(t, "name: a\nseed: 1").valid(t)
	for _, key := range []string{"seed", "name", "seed"} {
		l.faults.Warnf(l.At(key), "about %s", key)
	}
	l.faults.Warnf(schema.Place{}, "nowhere")
	wantFaults(t, l.faults.Warnings(), "nowhere", "s.yaml:1:7: about name", "s.yaml:2:7: about seed")
}

func TestUsersTextCannotReachTheTerminal(t *testing.T) {
	inFolder(t)
	for _, l := range []*loaded{
		load(t, "seed: \x1b[31m"),
		load(t, `fills: {"\e[31m\u009b": []}`),
		load(t, "seed: a\u202eb"),
		load(t, "seed: 1", "\x1bc=1"),
		loadFile(t, "\x1b[31m.yaml"),
	} {
		fault := l.faults.Errors()[0]
		if text := fault.Error() + fault.Excerpt(); strings.ContainsAny(text, "\x1b\u009b\u202e") {
			t.Errorf("%q holds a control character", text)
		}
	}
}

func TestSuggest(t *testing.T) {
	choices := []string{"x", "kernel", "random_crop", "random_flip"}
	const all = "; use one of x, kernel, random_crop, random_flip"
	for word, want := range map[string]string{
		"kernle": `; did you mean "kernel"?`, "KERNEL": `; did you mean "kernel"?`, "kernel_size": `; did you mean "kernel"?`,
		"flip": `; did you mean "random_flip"?`, "random": all, "y": all, "": all,
	} {
		equal(t, word, schema.Suggest(word, choices), want)
	}
	equal(t, "no choices", schema.Suggest("a", nil), "")
	equal(t, "many choices", strings.HasSuffix(schema.Suggest("nothing", strings.Split("abcdefghijklmnopqrstuvwxyz", "")), "x and 2 more"), true)
}
