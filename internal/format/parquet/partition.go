package parquet

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/pipe/pipe/internal/format/table"
)

// Partition is a column that has one value in a whole file, and is stored in the name of a folder: COLUMN=VALUE.
type Partition struct {
	Column string
	Value  table.Cell
}

// nullPartition is the VALUE with which Hive, Spark and Arrow write a null.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// Partitions lists the columns that the folders in a file's path give, the outermost first.
func Partitions(path string) (found []Partition) {
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		column, value, ok := strings.Cut(folder, "=")
		if !ok || column == "" {
			continue
		}
		p := Partition{Column: unescape(column)}
		if value != nullPartition && value != "" {
			p.Value = table.Cell{Kind: table.Text, Data: []byte(unescape(value))}
		}
		found = append(found, p)
	}
	return found
}

// unescape undoes the %-escapes in a name, if it has valid ones.
func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}
