package session

import (
	"strings"
	"testing"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/step"
)

func TestPrecisionIsAdvisedOnlyWhereTensorCoresWouldWork(t *testing.T) {
	dense := []step.Layer{{Parameters: 6, FLOPs: 12}}
	for _, c := range []struct {
		model, features, precision string
		layers                     []step.Layer
		want                       string
	}{
		{"H100", "compute capability 9.0, cuDNN 9.19.0", "float32", dense, "to tf32"},
		{"H100", "compute capability 9.0, cuDNN 9.19.0", "tf32", dense, ""},
		{"H100", "compute capability 9.0, cuDNN 9.19.0", "float32", []step.Layer{{FLOPs: 12}}, ""},
		{"H100", "compute capability 9.0", "float32", dense, ""},
		{"V100", "compute capability 7.0, cuBLASLt 12.1.0", "tf32", dense, "to float16"},
		{"V100", "compute capability 7.0, cuBLASLt 12.1.0", "float16", dense, ""},
		{"GTX 1660", "compute capability 7.5, cuBLASLt 12.1.0", "float32", dense, ""},
		{"Xeon", "avx2", "float32", dense, ""},
	} {
		got := precisionAdvice(devices.Info{Model: c.model, Features: strings.Split(c.features, ", ")}, c.precision, c.layers)
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%+v gets the advice %q", c, got)
		}
	}
}
