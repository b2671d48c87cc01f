package main

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// header declares package params in C++.
func header() string {
	h := declarations{written: map[reflect.Type]bool{}}
	h.printf("// Package params says what these mean.\n#pragma once\n\n")
	h.constant("Threads", params.Threads)
	h.constant("Warp", params.Warp)
	h.constant("Lanes", params.Lanes)
	h.constant("TileRows", params.TileRows)
	h.constant("TransposeTile", params.TransposeTile)
	h.constant("Previous", params.Previous)
	h.constant("MaxTerms", params.MaxTerms)
	enum(&h, program.Opcodes-1, program.Opcode.String)
	enum(&h, tensor.BFloat16, tensor.DType.String)
	enum(&h, program.ArgMax, program.Fold.String)
	enum(&h, program.RMSProp, func(r program.Rule) string { return program.Update{Rule: r}.String() })
	for _, p := range params.All {
		h.structure(reflect.TypeOf(p))
	}
	return h.text.String()
}

type declarations struct {
	text    strings.Builder
	written map[reflect.Type]bool
}

func (h *declarations) printf(format string, args ...any) { fmt.Fprintf(&h.text, format, args...) }

func (h *declarations) constant(name string, value int) {
	h.printf("constexpr int k%s = %d;\n", name, value)
}

func enum[T ~uint8](h *declarations, last T, name func(T) string) {
	h.printf("\nenum class %s : unsigned char {\n", reflect.TypeFor[T]().Name())
	for value := range last + 1 {
		h.printf("  k")
		for word := range strings.SplitSeq(name(value), "_") {
			h.printf("%s%s", strings.ToUpper(word[:1]), word[1:])
		}
		h.printf(",\n")
	}
	h.printf("};\n")
}

var (
	basicTypes = map[string]string{
		"bool": "bool", "uint8": "unsigned char", "int32": "int", "uint32": "unsigned",
		"uint64": "unsigned long long", "float32": "float",
	}
	wordStart = regexp.MustCompile(`\B[A-Z]`)
)

// structure declares a struct after those that it holds.
func (h *declarations) structure(t reflect.Type) {
	if t.Kind() != reflect.Struct || h.written[t] {
		return
	}
	h.written[t] = true
	var fields strings.Builder
	for field := range t.Fields() {
		element, length := field.Type, ""
		if element.Kind() == reflect.Array {
			element, length = element.Elem(), fmt.Sprintf("[%d]", element.Len())
		}
		h.structure(element)
		name, basic := basicTypes[element.Name()]
		if !basic {
			name = element.Name()
		}
		fmt.Fprintf(&fields, "  %s %s%s;\n", name, strings.ToLower(wordStart.ReplaceAllString(field.Name, "_$0")), length)
	}
	h.printf("\nstruct %[1]s {\n%s};\nstatic_assert(sizeof(%[1]s) == %[3]d);\n", t.Name(), fields.String(), t.Size())
}
