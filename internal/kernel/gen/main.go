// Gen writes the assembly of the CPU kernels, for AVX2 and AVX-512 from one description.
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

// output is an assembly file with its Go declarations: NAME_amd64.s and NAME_amd64.go in the package.
type output struct {
	pkg, name string
	emit      func(*target) // called for each target
}

var outputs = []output{
	{"vec", "opcodes", emitOpcodes},
	{"vec", "chain", emitChain},
	{"vec", "slices", emitSlices},
	{"vec", "convert", emitConversions},
	{"vec", "rows", emitRows},
	{"vec", "fold", emitFolds},
	{"vec", "softmax", emitSoftmax},
	{"vec", "pool", emitPooling},
	{"vec", "training", emitTraining},
	{"gemm", "product", emitProducts},
	{"gemm", "pack", emitPacking},
	{"conv", "transform", emitWinograd},
	{"resample", "blocks", emitResample},
	{"resample", "filters", emitFilters},
	{"feed", "routines", emitFeed},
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
	ctx := build.NewContext()
	for _, t := range targets(ctx) {
		o.emit(t)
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
		if files[filepath.Join("..", o.pkg, o.name+"_amd64"+ext)], err = p.Print(file); err != nil {
			return nil, err
		}
	}
	return files, nil
}
