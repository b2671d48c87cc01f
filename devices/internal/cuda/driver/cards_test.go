package driver

import (
	"testing"
	"testing/fstest"
)

func TestOnlyAMachineWithACardMayHaveOne(t *testing.T) {
	for _, c := range []struct {
		file, text string
		want       bool
	}{
		{"sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n", true},
		{"sys/bus/pci/devices/0000:01:00.0/vendor", "0x8086\n", false},
		{"dev/nvidiactl", "", true},
		{"dev/dxg", "", true},
		{"dev/null", "", false},
	} {
		if got := mayHaveCard(fstest.MapFS{c.file: {Data: []byte(c.text)}}); got != c.want {
			t.Errorf("with %s holding %q, got %v", c.file, c.text, got)
		}
	}
}
