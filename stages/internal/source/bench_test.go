package source_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

// benchmarkEpoch measures all of a first epoch: compiling, indexing, measuring classes, and a shuffled pass.
func benchmarkEpoch(b *testing.B, path string, samples int) {
	b.ReportAllocs()
	for b.Loop() {
		it, err := sourcetest.Compile(path, stages.Part{}).Train.Open(b.Context(), stages.Options{Passes: 1})
		sourcetest.Must(b, err)
		for err == nil {
			_, err = it.Next(b.Context())
		}
		if it.Close(); !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*samples), "ns/sample")
}

func epochSpec(source string) string {
	return "train: {stages: [shuffle, batch: 256, prefetch], source: " + source + "}"
}

const benchmarkFields = "{x: [a, b, c, d], label: {columns: kind, classes: auto}}"

func BenchmarkCSVEpoch(b *testing.B) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			var text strings.Builder
			text.WriteString("a,b,c,d,kind,note\n")
			for i := range rows {
				fmt.Fprintf(&text, "%d,%.4f,%.6f,%d,class %d,\"not, wanted\"\n", i%90, float64(i%9973)/7, float64(i%101)/101, i%5000, i%10)
			}
			benchmarkEpoch(b, sourcetest.WriteSpec(b, epochSpec("{csv: {path: t.csv, fields: "+benchmarkFields+"}}"), sourcetest.Files{"t.csv": text.String()}), rows)
		})
	}
}

func BenchmarkParquetEpoch(b *testing.B) {
	type row struct {
		A, D int
		B, C float64
		Kind string
	}
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			rows := make([]row, count)
			for i := range rows {
				rows[i] = row{i % 90, i % 5000, float64(i%9973) / 7, float64(i%101) / 101, fmt.Sprint("class ", i%10)}
			}
			var out bytes.Buffer
			sourcetest.Must(b, parquet.Write(&out, rows, parquet.Compression(&parquet.Snappy)))
			benchmarkEpoch(b, sourcetest.WriteSpec(b, epochSpec("{parquet: {path: t.parquet, fields: "+benchmarkFields+"}}"), sourcetest.Files{"t.parquet": out.String()}), count)
		})
	}
}

func BenchmarkImageFolderEpoch(b *testing.B) {
	var file bytes.Buffer
	sourcetest.Must(b, png.Encode(&file, image.NewGray(image.Rect(0, 0, 16, 16))))
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			path := sourcetest.WriteSpec(b, epochSpec("{image_folder: photos}"), nil)
			for i := range count {
				class := filepath.Join(filepath.Dir(path), "photos", fmt.Sprint(i%10))
				sourcetest.Must(b, os.MkdirAll(class, 0o777))
				sourcetest.Must(b, os.WriteFile(filepath.Join(class, fmt.Sprint(i, ".png")), file.Bytes(), 0o666))
			}
			benchmarkEpoch(b, path, count)
		})
	}
}

// The arrays, of 200 MB and 2 GB, are sparse files of zeros: the disk plays no part.
func BenchmarkNpyEpoch(b *testing.B) {
	for _, rows := range []int{50_000, 500_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			t := tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{rows, 1000}}
			header := sourcetest.NpyOf(tensor.Tensor{Type: t})
			path := sourcetest.WriteSpec(b, epochSpec("{arrays: {x: x.npy}}"), sourcetest.Files{"x.npy": header})
			sourcetest.Must(b, os.Truncate(filepath.Join(filepath.Dir(path), "x.npy"), int64(len(header)+t.Bytes())))
			benchmarkEpoch(b, path, rows)
		})
	}
}
