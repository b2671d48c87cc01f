package cpu

import (
	"cmp"
	"runtime"

	"golang.org/x/sys/unix"
)

func mapMemory(bytes int) (data []byte, release func() error, err error) {
	data, err = unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return data, func() error { return unix.Munmap(data) }, err
}

func describeHost() (model string, memory int) {
	brand, _ := unix.Sysctl("machdep.cpu.brand_string")
	size, _ := unix.SysctlUint64("hw.memsize")
	return cmp.Or(brand, runtime.GOARCH), int(size)
}
