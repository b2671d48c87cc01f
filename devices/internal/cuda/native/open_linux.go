package native

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

// The loader keeps the reason for a failure in the thread that failed, so the goroutine must not move to another
// before purego has read it.

func open(path string) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func symbol(library uintptr, name string) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return purego.Dlsym(library, name)
}

// fileAt names the loaded file that holds an address.
func fileAt(address uintptr) (string, error) {
	dladdr, err := symbol(purego.RTLD_DEFAULT, "dladdr")
	if err != nil {
		return "", err
	}
	var info struct { // Dl_info
		file    *byte
		_, _, _ uintptr
	}
	if found, _, _ := purego.SyscallN(dladdr, address, uintptr(unsafe.Pointer(&info))); int32(found) == 0 {
		return "", errors.New("the loader does not know which file it loaded")
	}
	return String(info.file), nil
}
