package tfevents

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/pipe/pipe/pipeline/internal/record"
)

// The expected bytes are those that TensorBoard's own RecordWriter gives for the same events.
func TestRecordsAreTensorBoards(t *testing.T) {
	now := time.UnixMilli(1500)
	for want, got := range map[string][]byte{
		"1800000000000000a37f4b2209000000000000f83f1a0d627261696e2e4576656e743a322a28646c":                             Header(now),
		"2600000000000000734fe30009000000000000f83f10ac022a180a0b0a046c6f7373150000803e0a090a026631150000803fb637b624": Scalars(now, 300, record.Values{{Name: "loss", Value: 0.25}, {Name: "f1", Value: 1}}),
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}
