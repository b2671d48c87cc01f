package schema_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestMistakesInYAML(t *testing.T) {
	inFolder(t)
	const head = "name: a\nseed: 1\n"
	for text, want := range map[string]string{
		"seed: 2":                                                 `3:1: duplicate key "seed", first given on line 2`,
		"stages: [batch: {size:64}]":                              `3:18: "size:64" needs a space after the colon; write "size: 64"`,
		"---\nseed: 2":                                            `3:1: a second YAML document`,
		"train: !include x":                                       `3:8: YAML reads "!include" as a tag…extends`,
		"stages:\n- filter: !(a < 5)":                             `4:11: …put quotes round an expression that starts with "!"`,
		"stages:\n- filter: !a":                                   `4:11: …put quotes`,
		"stages:\n- filter: ! a":                                  `4:11: …put quotes`,
		"stages:\n- filter: {value: !a}":                          `4:…put quotes round an expression that starts with "!"`,
		"stages:\n- filter: !(a) && b":                            `4:…put quotes round an expression that starts with "!"`,
		"stages:\n- filter: {value: where(a, b, b), name: c}":     `4:19: …put quotes round an expression that holds a comma`,
		"stages: [filter: pow(a, 2)]":                             `3:18: …put quotes round an expression that holds a comma`,
		"source: {arrays: {x: ${dir}/x}}":                         `3:…put quotes round a value that holds ${name}`,
		"train:\n\tepochs: 1":                                     `4:1: YAML forbids tabs`,
		"train:\n  epochs: 1\n\tsplit: 0.5\nloss: mse":            `5:1: YAML forbids tabs`,
		"train:\n    epochs: 1\n\n  split: 0.5\nloss: mse":        `6:3: …check its indentation`,
		"train:\n  epochs: 1\n    split: 0.5":                     `5:5: …check the indentation`,
		"stages:\n  - shuffle\n  - prefetch\n  batch: 3":          `6:3: …does not fit the list above`,
		"train: {epochs: 1\nloss: mse\ninit: zeros":               `3:1: …closing bracket`,
		"loss: mse\nstages: [shuffle\n\n":                         `4:1: …closing bracket`,
		"stages: [\n  {batch: 1},\n  {batch: 2}\n  {batch: 3}\n]": `6:3: …a comma`,
		"loss: \"mse\ninit: zeros\n":                              `3:1: …quote opened on this line`,
		"loss: \"mse\ninit: zeros\noptimizer: \"adam\"":           `3:1: …quote opened on this line`,
		"train:\n  epochs: 1\n  split\nloss: mse":                 `5:3: …add the colon`,
		"train:\n  epochs: 1\n  split:0.5\nloss: mse":             `5:3: …a colon needs a space`,
		"loss: mse\ntrain: *nothing\ninit: zeros":                 `4:1: …unknown anchor 'nothing'`,
		"loss: mse\ninit: \xff":                                   `4:1: …not UTF-8`,
		"loss: mse\ninit: \x00":                                   `4:1: …control character`,
		"x-a: &a [1, *a]":                                         `3:13: *a is used inside the value that it names`,
		"train: {<<: 3}":                                          `3:9: << needs a mapping`,
		"train: {{epochs}}":                                       `3:9: a key must be a name`,
	} {
		t.Run(text, func(t *testing.T) { wantFaults(t, load(t, head+text).faults.Errors(), "s.yaml:"+want) })
	}
}

func TestFilesThatAreNoSpec(t *testing.T) {
	inFolder(t)
	for text, want := range map[string]string{
		"":             "s.yaml:1:1: the spec is empty",
		"# nothing\n":  "s.yaml:1:1: the spec is empty",
		"- a\n- b":     "s.yaml:1:1: a spec is a mapping",
		"a: b: c\nd: ": "s.yaml:1:1: invalid YAML",
	} {
		l := load(t, text)
		wantFaults(t, l.faults.Errors(), want)
		equal(t, "document", l.doc, nil)
	}
	wantFaults(t, loadFile(t, "missing.yaml").faults.Errors(), "missing.yaml: cannot read missing.yaml")
	wantFaults(t, loadFile(t, ".").faults.Errors(), ".: cannot read")
}

// doubling returns lines that each use the one before twice, starting from one that is named v0.
func doubling(format string) string {
	var lines strings.Builder
	for i := 1; i < 60; i++ {
		fmt.Fprintf(&lines, format+"\n", i, i-1)
	}
	return lines.String()
}

func TestLimits(t *testing.T) {
	inFolder(t)
	var chain strings.Builder
	for i := range 150 {
		fmt.Fprintf(&chain, "  v%d: $v%d\n", i, i+1)
	}
	for name, c := range map[string]struct{ text, want string }{
		"file":           {"name: " + strings.Repeat("a", 4<<20), "larger than 4 MiB"},
		"nesting":        {"x-a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "more than 100 deep"},
		"deeper nesting": {"x-a: " + strings.Repeat("[", 20_000), "more than 100 deep"},
		"aliases":        {"x-0: &v0 a\n" + doubling("x-%d: &v%[1]d [*v%[2]d, *v%[2]d]"), "a million values"},
		"long aliases":   {"x-0: &a " + strings.Repeat("a", 1<<20) + "\nx-1: [" + strings.Repeat("*a, ", 20) + "]", "a million values"},
		"variables":      {"vars:\n  v0: a\n" + doubling("  v%d: [$v%d, $v%[2]d]"), "a million values"},
		"text":           {"vars:\n  v0: a\n" + doubling(`  v%d: "${v%d}${v%[2]d}"`), "more than 4 MiB"},
		"chain":          {"vars:\n" + chain.String() + "  v150: a", "more than 100 deep"},
		"uses": {
			"vars: {a: " + strings.Repeat("a", 1<<20) + "}\nmodel: {layers: [], weights: {path: w, skip: [" + strings.Repeat("$a, ", 99) + "]}}",
			"a million values",
		},
	} {
		t.Run(name, func(t *testing.T) { wantFaults(t, load(t, c.text).faults.Errors(), "s.yaml…"+c.want) })
	}
}

func TestEncodings(t *testing.T) {
	inFolder(t)
	const text = "\ufeffname: größe\r\nseed: x\r\n"
	inUTF16 := func(order binary.AppendByteOrder) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	for _, encoded := range []string{text, inUTF16(binary.LittleEndian), inUTF16(binary.BigEndian)} {
		l := load(t, encoded)
		equal(t, "name", l.Name, "größe")
		equal(t, "excerpt", l.faults.Errors()[0].Excerpt(), "    2 | seed: x\n      |       ^")
	}
}

func TestMergeKeys(t *testing.T) {
	inFolder(t)
	got := load(t, `---
x-a: &a {kind: cpu, index: 1}
x-b: &b {kind: cuda, threads: 2, memory_limit: 1MB}
device: {index: 3, <<: [*a, *b], threads: !!int 4}
---
`)
	same(t, got, load(t, "device: {kind: cpu, index: 3, threads: 4, memory_limit: 1MB}"))
}
