package cudnn

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// attentionPasses gives an attention and its gradient.
func attentionPasses(op program.Attention, dtype tensor.DType, s program.AttentionSizes) []kernels.Call {
	operand := func(dtype tensor.DType, shape ...int) kernels.Operand {
		return kernels.Operand{Type: tensor.Type{DType: dtype, Shape: shape}}
	}
	q, k := operand(dtype, s.Batch, s.Queries, s.Heads, s.HeadSize), operand(dtype, s.Batch, s.Keys, s.KeyHeads, s.HeadSize)
	statistics := operand(tensor.Float32, s.Batch, s.Heads, s.Queries)
	type operands = []kernels.Operand
	return []kernels.Call{
		{Op: op, In: operands{q, k, k}, Out: operands{q, statistics}},
		{Op: program.AttentionGrad(op), In: operands{q, k, k, q, q, statistics}, Out: operands{q, k, k}},
	}
}

// compiledKernels is the file in which loadingDriver lists the names of the kernels that it is given.
var compiledKernels string

// loadingDriver builds a libcuda that is like the toolkit's stub, but accepts the kernels that cuDNN compiles.
func loadingDriver(t *testing.T, stub string) string {
	file, err := elf.Open(stub)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	compiledKernels = filepath.Join(folder, "kernels")
	var source strings.Builder
	fmt.Fprintf(&source, `#include <stdio.h>
int cuLibraryGetKernel(void** kernel, void* library, const char* name) {
  FILE* list = fopen(%q, "a");
  fprintf(list, "%%s\n", name);
  *kernel = kernel;
  return fclose(list);
}
`, compiledKernels)
	for _, symbol := range symbols {
		const success, isStub = 0, 34
		switch name := symbol.Name; {
		case name == "cuLibraryGetKernel":
		case strings.HasPrefix(name, "cuLibrary"), strings.HasPrefix(name, "cuKernel"), strings.HasPrefix(name, "cuFunc"):
			fmt.Fprintf(&source, "int %s(void) { return %d; }\n", name, success)
		case strings.HasPrefix(name, "cu"):
			fmt.Fprintf(&source, "int %s(void) { return %d; }\n", name, isStub)
		}
	}
	driver := filepath.Join(folder, "libcuda.so.1")
	compile := exec.CommandContext(t.Context(), "g++", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", driver, "-x", "c", "-")
	compile.Stdin = strings.NewReader(source.String())
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return driver
}

func TestRealLibraryCompilesFlashAttentionForAnH100(t *testing.T) {
	eachVersionOn(t, loadingDriver, func(t *testing.T, l *cudnn) {
		scratch := map[bool]int{}
		for deterministic, calls := range map[bool][]kernels.Call{
			true:  attentionPasses(program.Attention{}, tensor.Float16, program.AttentionSizes{Batch: 1, Queries: 2000, Keys: 2048, Heads: 4, KeyHeads: 2, HeadSize: 32}),
			false: attentionPasses(program.Attention{Causal: true}, tensor.BFloat16, program.AttentionSizes{Batch: 1, Queries: 2048, Keys: 2048, Heads: 4, KeyHeads: 4, HeadSize: 64}),
		} {
			l.policy = library.Policy{TF32: true, Deterministic: deterministic}
			for _, call := range calls {
				p, err := l.Plan(call)
				if err != nil {
					t.Fatalf("%v: %v", call.Op, err)
				}
				scratch[deterministic] = p.ScratchBytes()
				if call.ScratchLimit = 1 << 20; p.ScratchBytes() > call.ScratchLimit {
					if _, err := l.Plan(call); err == nil {
						t.Errorf("%v has a plan within %d bytes, and needs %d", call.Op, call.ScratchLimit, p.ScratchBytes())
					}
				}
			}
		}
		names, err := os.ReadFile(compiledKernels)
		if list := string(names); err != nil || strings.Count(list, "flash_fprop") != 2 || strings.Count(list, "flash_bprop") != 2 {
			t.Errorf("cuDNN compiled %q (%v), want each pass of flash attention once for each shape", list, err)
		}
		// To add in a fixed order, cuDNN stores the gradient of every score.
		if scores := 4 * 2048 * 2048 * 2; scratch[true] < scores || scratch[false] > scores/8 {
			t.Errorf("by determinism, the gradient's scratch is %v bytes, and the scores take %d", scratch, scores)
		}
	})
}
