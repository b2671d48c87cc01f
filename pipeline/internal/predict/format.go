package predict

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

// format is a way to store predictions.
type format struct {
	check  func(sample tensor.Type) error
	create func(path string, classes []string) (writer, error)
	// hasEmptyCells says that the format leaves a value out where others need a NaN or a -1.
	hasEmptyCells bool
}

// writer streams predictions to the disk.
type writer interface {
	write(p prediction) error
	// finish completes the result; or, given an error, discards it and returns that.
	finish(err error) error
}

// prediction is one sample's.
type prediction struct {
	sample         string
	output, result tensor.Tensor // before the ops, and after; the output of a sample that was skipped is all NaN
	unknown        []bool        // marks the values of the result that mean nothing; nil if there are none
}

func formatOf(path string) (format, error) {
	switch suffix := strings.ToLower(filepath.Ext(path)); suffix {
	case ".npy":
		return format{check: func(tensor.Type) error { return nil }, create: newNPY}, nil
	case ".csv":
		return format{check: checkCSV, create: newCSV, hasEmptyCells: true}, nil
	case ".tif", ".tiff":
		return format{check: tiff.Check, create: newTIFF}, nil
	case "":
		return format{check: picture.CheckPNG, create: newPNGs}, nil
	default:
		return format{}, fmt.Errorf("predictions cannot be saved as %s; use .npy, .csv or .tif, or a folder's name for PNGs", suffix)
	}
}
