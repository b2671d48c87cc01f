package cpu

import (
	"cmp"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapMemory(bytes int) (data []byte, release func() error, err error) {
	address, err := windows.VirtualAlloc(0, uintptr(bytes), windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, nil, err
	}
	data = unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes)
	return data, func() error { return windows.VirtualFree(address, 0, windows.MEM_RELEASE) }, nil
}

func describeHost() (model string, memory int) {
	status := struct { // MEMORYSTATUSEX
		length, load uint32
		physical     uint64
		_            [6]uint64
	}{length: 64}
	// A failure leaves the size at 0, for unknown.
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx").Call(uintptr(unsafe.Pointer(&status)))
	return cmp.Or(os.Getenv("PROCESSOR_IDENTIFIER"), runtime.GOARCH), int(status.physical)
}
