package session

import (
	"maps"
	"testing"
)

func TestEachDistinctKernelGetsOneFile(t *testing.T) {
	got := kernelFiles([]map[string]string{{"add": "large", "sum": "same"}, {"add": "small", "sum": "same"}, {"add": "small"}})
	if want := map[string]string{"add.ptx": "large", "add-2.ptx": "small", "sum.ptx": "same"}; !maps.Equal(got, want) {
		t.Errorf("the files are %v, want %v", got, want)
	}
}
