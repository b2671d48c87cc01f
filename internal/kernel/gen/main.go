// Gen writes the assembly of the CPU kernels, for AVX2 and AVX-512 from one description. Some kernels
// are also written for NEON, from the same formulas.
//
// Run it with go generate in this directory. Given the names of outputs, it writes only those.
package main

//go:generate go run .

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
)

// output is an assembly file with its Go declarations: NAME_ARCH.s and NAME_ARCH.go in the package.
type output struct {
	pkg, name string
	x86       func(*target)   // called for each target
	neon      func(*neonFile) // nil if arm64 has no such file
}

var outputs = []output{
	{"vec", "opcodes", emitOpcodes, emitOpcodesNEON},
	{"vec", "chain", emitChain, nil},
	{"vec", "slices", emitSlices, nil},
	{"vec", "convert", emitConversions, nil},
	{"vec", "rows", emitRows, nil},
	{"vec", "fold", emitFolds, nil},
	{"vec", "softmax", emitSoftmax, emitSoftmaxNEON},
	{"vec", "pool", emitPooling, nil},
	{"vec", "training", emitTraining, emitTrainingNEON},
	{"gemm", "product", emitProducts, nil},
	{"gemm", "pack", emitPacking, nil},
	{"bf16", "dot", emitBF16, nil},
	{"conv", "transform", emitWinograd, emitWinogradNEON},
	{"resample", "blocks", emitResample, nil},
	{"resample", "filters", emitFilters, nil},
	{"feed", "routines", emitFeed, nil},
}

func main() {
	for _, out := range outputs {
		if names := os.Args[1:]; len(names) > 0 && !slices.Contains(names, out.name) {
			continue
		}
		if err := out.write(); err != nil {
			log.Fatalf("%s/%s: %v", out.pkg, out.name, err)
		}
	}
}

func (o output) write() error {
	files, err := o.render()
	if err != nil {
		return err
	}
	for path, text := range files {
		if err := os.WriteFile(path, text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// render gives the text of each file, by path.
func (o output) render() (map[string][]byte, error) {
	files, err := o.renderX86()
	if err != nil || o.neon == nil {
		return files, err
	}
	f := newNEONFile(o.pkg)
	o.neon(f)
	files[o.path("_arm64.s")], files[o.path("_arm64.go")] = f.assembly(), f.declarations.Bytes()
	return files, f.err
}

func (o output) path(suffix string) string { return filepath.Join("..", o.pkg, o.name+suffix) }

func (o output) renderX86() (map[string][]byte, error) {
	ctx := build.NewContext()
	var source []byte
	for _, t := range targets(ctx) {
		o.x86(t)
		source = append(source, t.source.Bytes()...)
	}
	file, err := ctx.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, fmt.Errorf("compiling: %w", err)
	}
	dropSelfMoves(file)
	if err := checkRegisters(file); err != nil {
		return nil, err
	}
	config := printer.Config{Name: "internal/kernel/gen", Pkg: o.pkg}
	files := map[string][]byte{}
	for ext, p := range map[string]printer.Printer{".s": printer.NewGoAsm(config), ".go": printer.NewStubs(config)} {
		if files[o.path("_amd64"+ext)], err = p.Print(file); err != nil {
			return nil, err
		}
	}
	files[o.path("_amd64.go")] = append(files[o.path("_amd64.go")], source...)
	return files, nil
}
