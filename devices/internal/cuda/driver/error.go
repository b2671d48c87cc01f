package driver

import "fmt"

// Error is a call that failed.
type Error struct {
	Call string
	Code int
	Name string // of the code
}

// OutOfMemory reports whether the call failed for want of memory.
func (e *Error) OutOfMemory() bool { return e.Code == outOfMemory }

func (e *Error) Error() string {
	return fmt.Sprintf("libcuda: %s gave %s%s", e.Call, e.Name, e.advice())
}

func (e *Error) advice() string {
	switch e.Code {
	case outOfMemory:
		return ": use a smaller batch, or stop other programs that hold memory (nvidia-smi lists them)"
	case stubLibrary:
		return ": this libcuda is the toolkit's stub; take its stubs folder off LD_LIBRARY_PATH"
	case deviceUnavailable:
		return ": another process holds the card in exclusive mode; stop it, or choose another device.index"
	case noDevice:
		return ": the driver sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES, and give a container --gpus all"
	case eccUncorrectable:
		return ": the card's memory is faulty; see nvidia-smi -q -d ECC, or choose another device.index"
	case noCompiler:
		return ": libnvidia-ptxjitcompiler, a part of the driver, is missing; install the whole driver"
	case unsupportedPTX:
		return ": the driver is too old for the kernels; update it"
	case launchTimeout:
		return ": the display's watchdog stopped a kernel; use a smaller batch, or a card that drives no display"
	case illegalAddress, outOfResources, illegalInstruction, misalignedAddress, launchFailed:
		return ": a kernel failed; run `pipe devices --selftest` and report its table, and meanwhile use --device cpu"
	case driverMismatch:
		return ": libcuda and the kernel module are of different versions, as after an update; restart the machine"
	}
	return ""
}
