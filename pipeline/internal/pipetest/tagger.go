package pipetest

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// tagger gives each word of a sentence one of 3 classes. Nothing in it reads the padding.
const tagger = `
vars: {lengths: [3, 6, 9], bucket: false}
x-batch: &batch {batch: {size: 3, pad: {x: 0, y: -100}, lengths: $lengths, bucket: $bucket}}
data:
  train:
    source: &sentences
      csv: {path: sentences.csv, fields: {x: {columns: words, split: " ", dtype: int32}, y: {columns: tags, split: " ", dtype: int32}}}
    stages: [shuffle, *batch, prefetch_to_device]
  validation: &inOrder {source: *sentences, stages: [*batch]}
  test: *inOrder
  predict: *inOrder
model:
  layers:
    - embedding: {vocabulary: 7, size: 4}
    - position_embedding
    - attention: {heads: 2, mask: present}
    - dense: 3
loss: {cross_entropy: {ignore: -100}}
metrics: [{accuracy: {ignore: -100}}]
optimizer: {sgd: {learning_rate: {cosine_decay: 0.5}}}
train: {epochs: 2}
predict: {save: output.npy}
`

// SentenceLengths has the number of words in each of NewTagger's samples.
var SentenceLengths = []int{2, 1, 3, 5, 2, 6, 9, 1, 4, 7, 3}

// NewTagger writes a spec whose batches are padded, with the variables lengths and bucket, and its data.
func NewTagger(t *testing.T) Project {
	t.Helper()
	var table strings.Builder
	table.WriteString("words,tags\n")
	for i, length := range SentenceLengths {
		var words, tags []string
		for place := range length {
			word := 1 + (i+place*place)%6
			words, tags = append(words, fmt.Sprint(word)), append(tags, fmt.Sprint(word%3))
		}
		fmt.Fprintf(&table, "%s,%s\n", strings.Join(words, " "), strings.Join(tags, " "))
	}
	p := New(t, tagger)
	p.Check(os.WriteFile(p.Path("sentences.csv"), []byte(table.String()), 0o666))
	return p
}
