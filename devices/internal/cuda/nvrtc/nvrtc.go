// Package nvrtc compiles CUDA C++ to PTX with NVIDIA's library, for go generate and for tests. It needs no GPU.
package nvrtc

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/native"
)

// Compiler is the loaded library.
type Compiler struct{ c api }

type api struct {
	Create  func(program *uintptr, source, name string, headers int32, texts, names **byte) native.Status `c:"nvrtcCreateProgram"`
	Destroy func(program *uintptr) native.Status                                                          `c:"nvrtcDestroyProgram"`
	Compile func(program uintptr, count int32, options **byte) native.Status                              `c:"nvrtcCompileProgram"`
	LogSize func(program uintptr, size *int) native.Status                                                `c:"nvrtcGetProgramLogSize"`
	Log     func(program uintptr, text *byte) native.Status                                               `c:"nvrtcGetProgramLog"`
	PTXSize func(program uintptr, size *int) native.Status                                                `c:"nvrtcGetPTXSize"`
	PTX     func(program uintptr, text *byte) native.Status                                               `c:"nvrtcGetPTX"`
}

// Load loads the library from the folder of its piece.
func Load(folder string) (*Compiler, error) {
	compiler := new(Compiler)
	return compiler, native.Load(filepath.Join(folder, "lib", "libnvrtc.so.12"), &compiler.c)
}

// Compile gives the PTX of one of the sources, which may include the others. A warning is an error.
// The capability is 10·major + minor.
func (c *Compiler) Compile(name string, sources map[string]string, capability int, flags ...string) (string, error) {
	n := &c.c
	var names, texts []*byte
	for name, text := range sources {
		names, texts = append(names, cString(name)), append(texts, cString(text))
	}
	var program uintptr
	if status := n.Create(&program, sources[name], name, int32(len(names)), &texts[0], &names[0]); status != 0 {
		return "", fmt.Errorf("nvrtcCreateProgram gave status %d", status)
	}
	defer n.Destroy(&program)

	options := []*byte{cString("--std=c++17"), cString(fmt.Sprint("--gpu-architecture=compute_", capability))}
	for _, flag := range flags {
		options = append(options, cString(flag))
	}
	status := n.Compile(program, int32(len(options)), &options[0])
	if log := fetch(program, n.LogSize, n.Log); status != 0 || log != "" {
		return "", fmt.Errorf("status %d\n%s", status, log)
	}
	return callNumber.ReplaceAllString(fetch(program, n.PTXSize, n.PTX), ""), nil
}

// callNumber is a comment that depends on what the process has compiled before.
var callNumber = regexp.MustCompile(` // callseq .*`)

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

func fetch(program uintptr, size func(uintptr, *int) native.Status, read func(uintptr, *byte) native.Status) string {
	var n int
	size(program, &n)
	text := make([]byte, n+1)
	read(program, &text[0])
	return strings.TrimRight(string(text), "\x00")
}
