package synthetic

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// The training files of Fashion-MNIST.
const (
	ImagesIDX = "train-images-idx3-ubyte.gz"
	LabelsIDX = "train-labels-idx1-ubyte.gz"
)

// Thumbnails writes 28×28 grey images in 10 classes, and their labels. Each is its class's pattern under stronger noise,
// so that the loss stays above 0, and about half of it is black.
func Thumbnails(dir string, count int) error {
	const side, classes = 28, 10
	rng := rand.New(rand.NewPCG(2, 2))
	var patterns [classes][]float64
	for class := range patterns {
		patterns[class] = texture(rng, side, side, 4, 8, 1)
	}
	images, labels := make([]byte, 0, count*side*side), make([]byte, count)
	for i := range labels {
		labels[i] = byte(rng.IntN(classes))
		for j, noise := range texture(rng, side, side, 2, 8, 1) {
			images = append(images, toByte(50*patterns[labels[i]][j]+120*noise))
		}
	}
	return errors.Join(
		writeIDX(filepath.Join(dir, ImagesIDX), images, count, side, side),
		writeIDX(filepath.Join(dir, LabelsIDX), labels, count),
	)
}

func writeIDX(path string, values []byte, shape ...int) error {
	const unsignedBytes = 0x08
	header := []byte{0, 0, unsignedBytes, byte(len(shape))}
	for _, n := range shape {
		header = binary.BigEndian.AppendUint32(header, uint32(n))
	}
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	if _, err := w.Write(append(header, values...)); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
