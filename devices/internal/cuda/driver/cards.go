package driver

import (
	"io/fs"
	"strings"
)

// mayHaveCard reports whether a machine, given as its root folder, could have an NVIDIA card. Linux lists every PCI
// device, whether it has a driver or not, and containers see that list too. WSL has no such devices, but has /dev/dxg.
func mayHaveCard(root fs.FS) bool {
	const nvidia = "0x10de"
	vendors, _ := fs.Glob(root, "sys/bus/pci/devices/*/vendor") // The pattern is well formed.
	for _, path := range vendors {
		if vendor, err := fs.ReadFile(root, path); err == nil && strings.TrimSpace(string(vendor)) == nvidia {
			return true
		}
	}
	for _, pattern := range []string{"dev/nvidia*", "dev/dxg", "dev/nvhost-gpu", "proc/driver/nvidia"} {
		if found, _ := fs.Glob(root, pattern); found != nil {
			return true
		}
	}
	return false
}
