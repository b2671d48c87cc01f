package predict

import (
	"bufio"
	"cmp"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

// writeVolume stores class numbers as bytes if they fit, as viewers and nnU-Net expect of a label map.
func writeVolume(w io.Writer, p prediction) error {
	volume := p.result
	if volume.DType == tensor.Int32 && !slices.ContainsFunc(tensor.View[int32](volume.Data), func(class int32) bool { return class < 0 || class > math.MaxUint8 }) {
		volume = volume.As(tensor.Uint8)
	}
	return nifti.Write(w, p.grid, volume)
}

func writePackedVolume(w io.Writer, p prediction) error {
	packed := gzip.NewWriter(w)
	return cmp.Or(writeVolume(packed, p), packed.Close())
}

// niftiWriter writes the one sample that there is.
type niftiWriter struct {
	file    *folder.PendingFile
	encode  func(io.Writer, prediction) error
	written bool
}

func newNIfTI(path string, packed bool) (writer[prediction], error) {
	file, err := folder.Create(path)
	if packed {
		return &niftiWriter{file: file, encode: writePackedVolume}, err
	}
	return &niftiWriter{file: file, encode: writeVolume}, err
}

func (w *niftiWriter) write(p prediction) error {
	if w.written {
		return errSeveralVolumes
	}
	w.written = true
	buffer := bufio.NewWriter(w.file)
	return cmp.Or(w.encode(buffer, p), buffer.Flush())
}

func (w *niftiWriter) finish(err error) error { return w.file.Finish(err) }
