package predict

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

type csvWriter struct {
	file    *folder.PendingFile
	rows    *csv.Writer
	heads   []*head
	classes []string
	started bool
}

func checkCSV(sample tensor.Type) error {
	if !sample.Shape.Known() {
		return errors.New("the samples may differ in size, so they cannot share the columns of a .csv; add a resize to predict.ops")
	}
	return nil
}

func newCSV(path string, heads []*head, classes []string) (writer[[]prediction], error) {
	file, err := folder.Create(path)
	return &csvWriter{file: file, rows: csv.NewWriter(file), heads: heads, classes: classes}, err
}

func (w *csvWriter) write(row []prediction) error {
	names, cells := []string{"sample"}, []string{asText(row[0].sample)}
	for i, p := range row {
		h := w.heads[i]
		if class, named := classOf(p.output, w.classes); named && h.Labelled && h.extendsTo == nil {
			if p.hasNaN {
				class = ""
			}
			if names, cells = append(names, "class"), append(cells, asText(class)); !h.Main {
				names[len(names)-1] = h.Name + "_class"
			}
		}
		if cells = appendValues(cells, p); !w.started {
			names = append(names, columnNames(h.Name, p.result.Shape.Size())...)
		}
	}
	if !w.started {
		w.started = true
		if err := w.rows.Write(names); err != nil {
			return err
		}
	}
	return w.rows.Write(cells)
}

func appendValues(cells []string, p prediction) []string {
	bits := 32
	if p.result.DType == tensor.Float64 {
		bits = 64
	}
	for i, value := range tensor.View[float64](p.result.As(tensor.Float64).Data) {
		switch {
		case p.unknown != nil && p.unknown[i]:
			cells = append(cells, "")
		case p.result.DType.IsFloat():
			cells = append(cells, strconv.FormatFloat(value, 'g', -1, bits))
		default:
			cells = append(cells, strconv.FormatInt(int64(value), 10))
		}
	}
	return cells
}

func columnNames(head string, values int) (names []string) {
	if values == 1 {
		return []string{head}
	}
	for i := range values {
		names = append(names, fmt.Sprint(head, "_", i))
	}
	return names
}

// classOf names the class that logits stand for, if there is a logit for each name, or one for two.
func classOf(output tensor.Tensor, classes []string) (name string, ok bool) {
	switch logits := output.Float32s(); {
	case len(logits) == len(classes), len(output.Shape) == 1 && len(logits) > len(classes) && len(classes) > 0:
		logits = logits[:len(classes)]
		return classes[max(slices.Index(logits, slices.Max(logits)), 0)], true
	case len(logits) != 1 || len(classes) != 2:
		return "", false
	case logits[0] > 0:
		return classes[1], true
	}
	return classes[0], true
}

// asText keeps a spreadsheet from running a name as a formula.
func asText(cell string) string {
	if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(cell, "=+-@\t\r") == 0 {
		return "'" + cell
	}
	return cell
}

func (w *csvWriter) finish(err error) error {
	if w.rows.Flush(); err == nil {
		err = w.rows.Error()
	}
	return w.file.Finish(err)
}
