package volumes_test

import (
	"bytes"
	"testing"

	"github.com/pipe/pipe/internal/format/nifti"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

// scan is a NIfTI file of one row of voxels, each 1 mm wide.
func scan(t *testing.T, values ...uint8) string {
	t.Helper()
	var file bytes.Buffer
	grid := nifti.PlainGrid([3]int{1, 1, len(values)})
	sourcetest.Must(t, nifti.Write(&file, &grid, tensor.Of(values, 1, 1, len(values), 1)))
	return file.String()
}

const pairs = "{volumes: {fields: {image: images, mask: labels}"

func TestScansPairWithTheirMasksAndAreResampledAlike(t *testing.T) {
	files := sourcetest.Files{
		"images/a_0000.nii": scan(t, 0, 8), "labels/a.nii": scan(t, 0, 2),
		"images/b_0000.nii": scan(t, 4), "labels/b.nii": scan(t, 1), "images/notes.txt": "no scan",
	}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, pairs+"}}", "", files), "uint8[1 1 2 1][0 8] uint8[1 1 2 1][0 2]", "uint8[1 1 1 1][4] uint8[1 1 1 1][1]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, pairs+", spacing: [1, 1, 0.5]}}", "", files),
		"float32[1 1 4 1][0 2 6 8] uint8[1 1 4 1][0 0 2 2]", "float32[1 1 2 1][4 4] uint8[1 1 2 1][1 1]")
	sourcetest.WantResumes(t, pairs+"}}", files, 2)
}

func TestAnArrayIsOneVolume(t *testing.T) {
	files := sourcetest.Files{"v/a.npy": sourcetest.NpyOf(tensor.Of([]uint8{1, 2}, 2, 1, 1))}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, "{volumes: {image: v}}", "", files), "uint8[2 1 1 1][1 2]")
	sourcetest.WantRefusal(t, "{volumes: {fields: {image: v}, spacing: 1}}", files, "a.npy", "only a NIfTI file")
}

func TestScansThatDoNotFitAreRefusedByName(t *testing.T) {
	whole := scan(t, 1, 2, 3)
	sourcetest.WantRefusal(t, pairs+"}}", sourcetest.Files{"images/a.nii": whole, "labels/a.nii": scan(t, 1)}, "labels/a.nii", "its grid is [1, 1, 1]", "images/a.nii")
	sourcetest.WantRefusal(t, pairs+"}}", sourcetest.Files{"images/a.nii": whole[:len(whole)-1], "labels/a.nii": whole}, "images/a.nii")
	sourcetest.WantRefusal(t, pairs+"}}", sourcetest.Files{"images/a.nii": whole, "labels/b.nii": whole}, "a.nii")
}
