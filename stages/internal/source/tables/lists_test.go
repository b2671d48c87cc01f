package tables_test

import (
	"fmt"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

func TestListsOfAPaddedFieldMayDifferInLength(t *testing.T) {
	npyOf := func(values ...float32) string { return sourcetest.NpyOf(tensor.Of(values, len(values))) }
	shard := sourcetest.Files{"a.tar": tarOf(t, "a.npy", npyOf(1), "a.json", `{"k": [1.0]}`, "b.npy", npyOf(), "b.json", `{"k": []}`, "c.npy", npyOf(2, 3, 4.5), "c.json", `{"k": [2, 3, 4.5]}`)}
	for source, files := range map[string]sourcetest.Files{
		`{csv: {path: t.csv, fields: {x: {columns: list, split: " "}}}}`: {"t.csv": "id,list\na,1\nb,\nc,2 3 4.5\n"},
		parquetOf("x: list"):        parquetFile(t, parquetRow{List: []float32{1}}, parquetRow{}, parquetRow{List: []float32{2, 3, 4.5}}),
		webdatasetOf("x: npy"):      shard,
		webdatasetOf("x: 'json#k'"): shard,
	} {
		t.Run(fmt.Sprintf("%.12s", source), func(t *testing.T) {
			d := sourcetest.Dataset(t, source, "batch: {size: 2, pad: {x: -1}, lengths: [2, 4]}", files)
			sourcetest.WantSamples(t, d, "float32[2 2][1 -1 -1 -1] bool[2 2][1 0 0 0]", "float32[1 4][2 3 4.5 -1] bool[1 4][1 1 1 0]")
		})
	}
}

func TestListsOfAnyOtherFieldMayNot(t *testing.T) {
	sourcetest.WantRefusal(t, `{csv: {path: t.csv, fields: {x: {columns: list, split: " "}}}}`, sourcetest.Files{"t.csv": "list\n1\n2 3\n"},
		"there are 2 values", "the pad of a batch stage")
}
