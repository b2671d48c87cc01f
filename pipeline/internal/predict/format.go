package predict

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

// format is a way to store predictions.
type format struct {
	suffix string // as the path has it; empty for a folder
	// hasEmptyCells says that the format leaves a value out where others need a NaN or a -1.
	hasEmptyCells bool
	// hasGrids says that it keeps volumes as NIfTI files.
	hasGrids bool
}

// prediction is that of one head for one sample.
type prediction struct {
	sample         string
	output, result tensor.Tensor // before the ops, and after; the output of a sample that was skipped is all NaN
	hasNaN         bool          // whether the output has one
	unknown        []bool        // marks the values of the result that mean nothing; nil if there are none
	grid           *nifti.Grid   // that it lies on, if it is saved as NIfTI
}

// writer streams predictions to the disk: those of one head, or rows with one for each.
type writer[T prediction | []prediction] interface {
	write(T) error
	// finish completes the result; or, given an error, discards it and returns that.
	finish(err error) error
}

func formatOf(path string) (format, error) {
	f := format{suffix: filepath.Ext(path)}
	if strings.HasSuffix(strings.ToLower(path), ".nii.gz") {
		f.suffix = path[len(path)-len(".nii.gz"):]
	}
	switch f.kind() {
	case ".csv":
		f.hasEmptyCells = true
	case "", ".nii", ".nii.gz":
		f.hasGrids = true
	case ".npy", ".npz", ".tif", ".tiff":
	default:
		return f, fmt.Errorf("predictions cannot be saved as %s; use .npy, .npz, .csv, .tif or .nii.gz, or a folder's name for a file of each sample", f.kind())
	}
	return f, nil
}

func (f format) kind() string { return strings.ToLower(f.suffix) }

// check says why a head's results do not suit the format.
func (f format) check(h *head, several bool) error {
	t := h.transform.Type()
	switch kind := f.kind(); {
	case kind == ".csv" && h.extendsTo == nil:
		return checkCSV(t)
	case h.onGrid && len(t.Shape) != 3 && len(t.Shape) != 4:
		return fmt.Errorf("a NIfTI file holds a volume, but the ops leave %v", t.Shape)
	case h.onGrid:
	case kind == ".nii", kind == ".nii.gz":
		return fmt.Errorf("a NIfTI file holds a volume, but the output is %v", t.Shape)
	case kind == "" && !several:
		return picture.CheckPNG(t)
	case (kind == ".tif" || kind == ".tiff") && h.volume && len(t.Shape) > 2:
		return tiff.Check(tensor.Type{DType: t.DType, Shape: t.Shape[1:]})
	case kind == ".tif", kind == ".tiff":
		return tiff.Check(t)
	}
	return nil
}

// Paths lists what the job writes, given where its predictions go. Unless the format holds several outputs, each has a
// file or a folder of its own.
func (j *Job) Paths(path string) (paths []string) {
	if kind := j.format.kind(); len(j.heads) == 1 || kind == ".csv" || kind == ".npz" {
		return []string{path}
	}
	for _, h := range j.heads {
		switch {
		case j.format.suffix != "":
			paths = append(paths, strings.TrimSuffix(path, j.format.suffix)+"."+h.Name+j.format.suffix)
		case j.format.check(h, false) == nil:
			paths = append(paths, filepath.Join(path, h.Name))
		default:
			paths = append(paths, filepath.Join(path, h.Name+".npy"))
		}
	}
	return paths
}

func (j *Job) newWriter(path string, classes []string) (writer[[]prediction], error) {
	switch j.format.kind() {
	case ".csv":
		return newCSV(path, j.heads, classes)
	case ".npz":
		return newNPZ(path, j.heads)
	}
	var files headWriters
	for i, path := range j.Paths(path) {
		w, err := j.newHeadWriter(path, j.heads[i])
		if err != nil {
			return nil, files.finish(err)
		}
		files = append(files, w)
	}
	return files, nil
}

func (j *Job) newHeadWriter(path string, h *head) (writer[prediction], error) {
	switch kind := j.format.kind(); {
	case kind == ".nii", kind == ".nii.gz":
		return newNIfTI(path, kind == ".nii.gz")
	case kind == ".tif", kind == ".tiff":
		return newTIFF(path, h.volume)
	case h.onGrid:
		return newFolder(path, ".nii.gz", writePackedVolume)
	case kind == "" && j.format.check(h, false) == nil:
		return newFolder(path, ".png", writePNG)
	}
	return newNPY(path)
}

// headWriters has a writer for each head.
type headWriters []writer[prediction]

func (all headWriters) write(row []prediction) error {
	for i, w := range all {
		if err := w.write(row[i]); err != nil {
			return err
		}
	}
	return nil
}

func (all headWriters) finish(err error) error {
	for _, w := range all {
		err = w.finish(err)
	}
	return err
}

var errSeveralVolumes = errors.New("one file holds one volume, but there are several samples; to get a file for each, save to a folder")
