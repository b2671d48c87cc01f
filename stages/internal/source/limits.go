package source

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// maxLoadedBytes is the size of the largest array that has to be held in memory.
const maxLoadedBytes = 8 << 30

// checkSample refuses a field that is too large to be one sample's.
func checkSample(t tensor.Type) error {
	if err := t.Check(); err != nil {
		return err
	}
	if t.Bytes() > sample.MaxBytes {
		return fmt.Errorf("one sample of %v takes %v, over the limit of %v", t, schema.Bytes(t.Bytes()), schema.Bytes(sample.MaxBytes))
	}
	return nil
}
