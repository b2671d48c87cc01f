package tables_test

import (
	"testing"

	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

const wordPiece = `{"pre_tokenizer": {"type": "BertPreTokenizer"},
	"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
	"model": {"type": "WordPiece", "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "b": 4, "##b": 5}}}`

func textTable(rows string) sourcetest.Files {
	return sourcetest.Files{"t.csv": "n,text\n" + rows, "t.json": wordPiece}
}

func textField(options string) string {
	return "{csv: {path: t.csv, fields: {x: {columns: text, " + options + "}}}}"
}

func TestATokenizerTurnsCellsIntoIDs(t *testing.T) {
	for _, c := range []struct {
		options, rows string
		want          []string
	}{
		{"tokenizer: t.json", "1,abb a\n2,NA\n3,\"\"\n", []string{"int32[6][1 3 5 5 3 2]", "int32[3][1 0 2]", "int32[2][1 2]"}},
		{"tokenizer: t.json, max_length: 4, missing: skip", "1,abb a\n2,\n3,\"\"\n4,b\n", []string{"int32[4][1 3 5 2]", "int32[3][1 4 2]"}},
		{"tokenizer: bytes", "1, a \r\n2, \" \"\"\n\" \r\n3,\"\"\n", []string{"int32[3][32 97 32]", "int32[3][32 34 10]", "int32[0][]"}},
		{"tokenizer: characters, max_length: 2", "1,éba\n2,a\n", []string{"int32[2][2 1]", "int32[1][0]"}},
	} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, textField(c.options), "", textTable(c.rows)), c.want...)
	}
	d := sourcetest.Dataset(t, parquetOf("x: {columns: kind, tokenizer: characters}"), "", twoRows(t))
	sourcetest.WantSamples(t, d, "int32[3][2 4 3]", "int32[3][1 0 5]")
}

func TestMistakesWithATokenizerAreRefused(t *testing.T) {
	for options, want := range map[string]string{
		"max_length: 3":                    "add a tokenizer",
		"tokenizer: t.json, max_length: 2": "the tokenizer adds 2 special tokens",
		"tokenizer: bytes, split: ' '":     "tokenizer takes no decode, split",
		"tokenizer: bytes, dtype: int64":   "tokens are int32",
		"tokenizer: other.json":            "other.json",
		"tokenizer: bytes":                 `line 3: in "text", the cell is empty`,
		"dtype: int32":                     "tokenizer",
	} {
		sourcetest.WantRefusal(t, textField(options), textTable("1,a b\n2,\n"), want)
	}
	sourcetest.WantRefusal(t, "{csv: {path: t.csv, fields: {x: {columns: [n, text], tokenizer: bytes}}}}", textTable("1,a\n"), "tokenizer takes one column")

	files := textTable("1,ab\n")
	files["new.csv"] = "text\nba\nbc\n"
	const spec = "train: {source: {csv: {path: t.csv, fields: &f {x: {columns: text, tokenizer: characters}}}}}\nvalidation: {source: {csv: {path: new.csv, fields: *f}}}"
	d := sourcetest.Compile(sourcetest.WriteSpec(t, spec, files), stages.Part{})
	sourcetest.WantError(t, d.Faults.Errors()[0], `new.csv, line 3: in "text", the character 'c' (U+0063) is not among`)
}
