package serve

import (
	"testing"
	"time"
)

// SetPatience changes how long a client may be silent, for one test.
func SetPatience(t *testing.T, d time.Duration) {
	old := patience
	patience = d
	t.Cleanup(func() { patience = old })
}
