// Package standin gives tests a libcuda.so.1 that needs no GPU, and stand-ins for cuBLASLt, cuDNN and NCCL.
//
// The driver interprets the kernels' PTX on the CPU, on another thread than the caller's. It finds what a card
// would let pass: an access outside an allocation, a race between threads or streams, a barrier that some threads
// miss, a value that was never written, pinned memory refilled before its upload is known to be done, and objects
// left when a context closes. The interpreter is in src/ptx, where decoder.h says how to add an instruction.
//
// Its settings are words such as "devices=2", from [Start] or the variable PIPE_STANDIN:
//
//	devices, memory, capability   the number of cards (1), the bytes of each (4 GiB), and 10·major + minor (90)
//	driver                        the CUDA version, as 1000·major + 10·minor
//	hold=1                        do no work until the host waits for it
//	fail.NAME=N                   call number N of function NAME fails; the name "kernel" is a kernel as it runs
//	status                        the code that it fails with (719, a failed launch)
//	sample=N                      to count what a large program does: run about one in N of a generated kernel's
//	                              blocks, compute no product, keep no result, and scale the counts up to whole grids
//	wrong=1                       the libraries give wrong results
//	wrong_bias=1, lose_nan=1      their epilogues add the first channel's bias to all, or give 0 for a ReLU of NaN
//	epilogues=0                   they have no kernels with epilogues
//	attention=0                   cuDNN has no engine for attention, as without NVRTC
//	cudnn                         the version that cuDNN reports (91002)
//	workspace                     the bytes that cuDNN's engines for tensor cores need (1024)
//	engines                       how many of its six engines cuDNN offers
//
// It counts the calls of each function by name, and also launches (of kernels and by libraries), kernel, synchronous_uploads, synchronous_downloads,
// peak_bytes (of one card), and the libraries' matmuls, convolutions and attentions as they run. NCCL_ALGO=VALUE counts the
// members that joined NCCL with that in the environment. For each kernel it counts runs.NAME, instructions.NAME
// (summed over threads), loaded.NAME and stored.NAME (bytes of global memory), and distinct.NAME (those bytes again,
// but each only once a run). form.FORM counts the modules that have an instruction such as "add.s32".
package standin

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/native"
	"github.com/pipe/pipe/devices/internal/cuda/pieces"
)

// Driver is the stand-in, of which a process has one: tests that use it cannot run in parallel.
type Driver struct {
	t       testing.TB
	control struct {
		Configure func(settings string)  `c:"standinConfigure"`
		Count     func(name string) int  `c:"standinCount"`
		Findings  func() string          `c:"standinFindings"`
		Module    func(index int) string `c:"standinModule"`
	}
	expected string
}

// Start builds the driver if need be, loads it, so that it is the libcuda.so.1 of the process, and resets it.
// When the test ends, any finding that was not expected fails it.
func Start(t testing.TB, settings string) *Driver {
	t.Helper()
	d := &Driver{t: t}
	if err := native.Load(filepath.Join(build(t, pieces.Headers, "driver"), "libcuda.so.1"), &d.control); err != nil {
		t.Fatal(err)
	}
	d.control.Configure(settings)
	t.Cleanup(d.checkFindings)
	return d
}

// Libraries gives the paths of the libraries' stand-ins.
func (d *Driver) Libraries() (cuBLAS, cuDNN string) {
	folder := filepath.Join(build(d.t, pieces.Libraries, "libraries"), "libraries")
	return filepath.Join(folder, "libcublasLt.so.12"), filepath.Join(folder, "libcudnn.so.9")
}

// NCCL gives the path of NCCL's stand-in.
func (d *Driver) NCCL() string {
	return filepath.Join(build(d.t, pieces.NCCL, "nccl"), "nccl", "libnccl.so.2")
}

// Configure replaces the settings, and starts the counts again. There must be no findings so far.
func (d *Driver) Configure(settings string) {
	d.checkFindings()
	d.control.Configure(settings)
}

// Count reads a counter.
func (d *Driver) Count(name string) int { return d.control.Count(name) }

// Modules gives the PTX of each generated module that has been loaded.
func (d *Driver) Modules() (texts []string) {
	for text := d.control.Module(0); text != ""; text = d.control.Module(len(texts)) {
		texts = append(texts, text)
	}
	return texts
}

// Expect makes the test fail unless some finding has this text.
func (d *Driver) Expect(finding string) { d.expected = finding }

func (d *Driver) checkFindings() {
	findings := d.control.Findings()
	if (findings == "") != (d.expected == "") || !strings.Contains(findings, d.expected) {
		d.t.Errorf("the stand-in found %q, want %q", findings, d.expected)
	}
}

func build(t testing.TB, needs pieces.Piece, target string) (folder string) {
	t.Helper()
	here, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[Driver]().PkgPath()).Output()
	if err != nil {
		t.Fatal("finding the stand-in's source: ", err)
	}
	command := exec.Command(filepath.Join(strings.TrimSpace(string(here)), "build"), filepath.Dir(needs.Need(t)), target)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatal("building the stand-in: ", err)
	}
	return strings.TrimSpace(string(output))
}
