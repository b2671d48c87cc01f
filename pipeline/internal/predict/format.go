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
	output, result tensor.Tensor // before the ops, and after
}

func formatOf(path string) (format, error) {
	switch suffix := strings.ToLower(filepath.Ext(path)); suffix {
	case ".npy":
		return format{func(tensor.Type) error { return nil }, newNPY}, nil
	case ".csv":
		return format{checkCSV, newCSV}, nil
	case ".tif", ".tiff":
		return format{tiff.Check, newTIFF}, nil
	case "":
		return format{picture.CheckPNG, newPNGs}, nil
	default:
		return format{}, fmt.Errorf("predictions cannot be saved as %s; use .npy, .csv or .tif, or a folder's name for PNGs", suffix)
	}
}
