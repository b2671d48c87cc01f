package tokenizer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tokenizer"
)

const (
	wordPiece = `"model": {"type": "WordPiece", "vocab": {"[UNK]": 0, "a": 1, "##b": 2}}`
	byteLevel = `"pre_tokenizer": {"type": "ByteLevel"}, "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}`
)

// refused gives, for the members of a tokenizer.json, what its error must say.
var refused = map[string]string{
	``:                               "this is not a tokenizer.json",
	wordPiece + `,`:                  "the file is damaged",
	wordPiece + `, "version": "2.0"`: `version "2.0" is not implemented`,
	wordPiece + `, "dialect": 1`:     `the setting "dialect" is not implemented`,

	`"model": {"type": "Unigram", "vocab": []}`:                            "model: Unigram is not implemented",
	`"model": {"unk_id": 0, "vocab": []}`:                                  "model: Unigram is not implemented",
	`"model": {"vocab": {}}`:                                               "model: WordLevel is not implemented",
	`"model": {"type": "WordPiece", "vocab": {"a": 0}}`:                    `the unk_token "[UNK]" is not in the vocabulary`,
	`"model": {"type": "WordPiece", "vocab": {"[UNK]": -2}}`:               "the id -2 is out of range",
	`"model": {"type": "WordPiece", "vocab": []}`:                          `"vocab" cannot hold a JSON array`,
	`"model": {"type": "BPE", "vocab": {}}`:                                "BPE is only implemented on bytes",
	byteLevel + `, "byte_fallback": true}`:                                 "byte_fallback",
	byteLevel + `, "dropout": 0.1}`:                                        "dropout is not implemented",
	byteLevel + `, "end_of_word_suffix": "</w>"}`:                          "end_of_word_suffix is not implemented",
	byteLevel + `, "continuing_subword_prefix": "##"}`:                     "continuing_subword_prefix of BPE is not implemented",
	byteLevel + `, "merges": ["a b a"]}`:                                   "is not a pair",
	byteLevel + `, "merges": [["b", "a"]]}`:                                "needs a token that is not in the vocabulary",
	wordPiece + `, "normalizer": {"type": "NFKC"}`:                         "normalizer: NFKC is not implemented",
	wordPiece + `, "normalizer": {"type": "NFD", "lazy": true}`:            `normalizer: the setting "lazy" is not implemented`,
	wordPiece + `, "normalizer": {"lowercase": true}`:                      "has no type",
	wordPiece + `, "pre_tokenizer": {"type": "ByteLevel"}`:                 "ByteLevel before WordPiece",
	wordPiece + `, "pre_tokenizer": {"type": "Split"}`:                     `the behavior "" of Split`,
	wordPiece + `, "decoder": {"type": "CTC"}`:                             "decoder: CTC is not implemented",
	wordPiece + `, "truncation": {"strategy": "OnlySecond"}`:               "OnlySecond is not implemented",
	wordPiece + `, "added_tokens": [{"content": ""}]`:                      "is empty or is listed twice",
	wordPiece + `, "post_processor": {"type": "TemplateProcessing"}`:       "does not hold the text exactly once",
	wordPiece + `, "post_processor": {"type": "BertProcessing", "cls": 1}`: `"cls" cannot hold a JSON number`,

	wordPiece + `, "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Metaspace"}]}`:       "pre_tokenizer: Metaspace is not implemented",
	wordPiece + `, "pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "x"}}`: "the pattern `x` of Split",
	wordPiece + `, "post_processor": {"type": "BertProcessing", "cls": ["a", 1], "sep": ["c", 3]}`:        "the id 3 is not in the vocabulary",
}

func TestWhatIsNotImplementedIsRefusedByName(t *testing.T) {
	for members, want := range refused {
		if _, err := tokenizer.Parse([]byte("{" + members + "}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got %v, want %q", members, err, want)
		}
	}
}

// FuzzParse holds any file that is accepted to giving only ids that an embedding of its size has.
func FuzzParse(f *testing.F) {
	const text = "ab  Ab,<s> é1 中"
	for members := range refused {
		f.Add("{"+members+"}", text)
	}
	f.Add(`{`+byteLevel+`, "merges": ["a b"], "unk_token": "b", "fuse_unk": true, "ignore_merges": true}, "decoder": {"type": "ByteLevel"},
		"added_tokens": [{"content": "<s>", "lstrip": true, "single_word": true}], "truncation": {"max_length": 4, "direction": "Left"},
		"post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "s"}}, {"Sequence": {}}], "special_tokens": {"s": {"ids": [3]}}}}`, text)
	f.Add(`{`+wordPiece+`, "normalizer": {"type": "BertNormalizer"}, "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
		"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "BertPreTokenizer"}, {"type": "Digits"}]}, "padding": {"pad_id": 1},
		"added_tokens": [{"content": "É", "normalized": true, "rstrip": true}], "post_processor": {"type": "BertProcessing", "cls": ["a", 1], "sep": ["a", 1]}}`, text)
	f.Fuzz(func(t *testing.T, file, text string) {
		parsed, err := tokenizer.Parse([]byte(file))
		if err != nil {
			return
		}
		ids, err := parsed.EncodeSequence(nil, strings.ToValidUTF8(text, "?"), 0)
		must(t, err)
		if slices.ContainsFunc(ids, func(id int32) bool { return id < 0 || int(id) >= parsed.Size() }) {
			t.Errorf("got %v from a vocabulary of %d", ids, parsed.Size())
		}
		parsed.Decode(ids)
		parsed.LastCut([]byte(text))
	})
}
