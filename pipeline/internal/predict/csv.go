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
	classes []string
	started bool
}

func checkCSV(sample tensor.Type) error {
	if !sample.Shape.Known() {
		return errors.New("the samples may differ in size, so they cannot share the columns of a .csv; add a resize to predict.ops")
	}
	return nil
}

func newCSV(path string, classes []string) (writer, error) {
	file, err := folder.Create(path)
	return &csvWriter{file: file, rows: csv.NewWriter(file), classes: classes}, err
}

func (w *csvWriter) write(p prediction) error {
	class, named := w.class(p.output)
	if hasNaN(p.output.Float32s()) {
		class = ""
	}
	if !w.started {
		w.started = true
		if err := w.rows.Write(header(named, p.result.Shape.Size())); err != nil {
			return err
		}
	}
	row, bits := []string{asText(p.sample)}, 32
	if named {
		row = append(row, asText(class))
	}
	if p.result.DType == tensor.Float64 {
		bits = 64
	}
	for i, value := range tensor.View[float64](p.result.As(tensor.Float64).Data) {
		switch {
		case p.unknown != nil && p.unknown[i]:
			row = append(row, "")
		case p.result.DType.IsFloat():
			row = append(row, strconv.FormatFloat(value, 'g', -1, bits))
		default:
			row = append(row, strconv.FormatInt(int64(value), 10))
		}
	}
	return w.rows.Write(row)
}

func header(named bool, values int) []string {
	names := []string{"sample"}
	if named {
		names = append(names, "class")
	}
	if values == 1 {
		return append(names, "output")
	}
	for i := range values {
		names = append(names, fmt.Sprint("output_", i))
	}
	return names
}

// class names the class that logits stand for, if there is a logit for each name, or one for two.
func (w *csvWriter) class(output tensor.Tensor) (name string, ok bool) {
	switch logits := output.Float32s(); {
	case len(logits) == len(w.classes), len(output.Shape) == 1 && len(logits) > len(w.classes) && len(w.classes) > 0:
		logits = logits[:len(w.classes)]
		return w.classes[max(slices.Index(logits, slices.Max(logits)), 0)], true
	case len(logits) != 1 || len(w.classes) != 2:
		return "", false
	case logits[0] > 0:
		return w.classes[1], true
	}
	return w.classes[0], true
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
