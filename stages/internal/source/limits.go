package source

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// CheckSampleSize refuses a field that is too large to be one sample's, even if each unknown axis has length 1.
func CheckSampleSize(t tensor.Type) error {
	for axis, n := range t.Shape {
		if n == tensor.Unknown {
			t.Shape = t.Shape.With(axis, 1)
		}
	}
	if err := t.Check(); err != nil {
		return err
	}
	if t.Bytes() > sample.MaxBytes {
		return fmt.Errorf("one sample of %v takes %v, over the limit of %v", t, schema.Bytes(t.Bytes()), schema.Bytes(sample.MaxBytes))
	}
	return nil
}

// CheckHolds refuses a whole number that dtype cannot store.
func CheckHolds(dtype tensor.DType, value int) error {
	if !sample.Holds(dtype, float64(value)) {
		return fmt.Errorf("%v cannot hold %d; choose a wider dtype", dtype, value)
	}
	return nil
}
