package main

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/tensor"
)

// header declares package params in C++.
func header() string {
	h := declarations{written: map[reflect.Type]bool{}}
	h.printf("// Package params says what these mean.\n#pragma once\n\n")
	h.constant("Threads", ptx.Threads)
	h.constant("TileRows", params.TileRows)
	enum(&h, tensor.BFloat16, tensor.DType.String)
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
	basicTypes = map[string]string{"bool": "bool", "int32": "int", "uint32": "unsigned"}
	wordStart  = regexp.MustCompile(`\B[A-Z]`)
)

// structure declares a struct after those that it holds.
func (h *declarations) structure(t reflect.Type) {
	if t.Kind() != reflect.Struct || h.written[t] {
		return
	}
	h.written[t] = true
	var fields strings.Builder
	for field := range t.Fields() {
		element := field.Type
		h.structure(element)
		name, basic := basicTypes[element.Name()]
		if !basic {
			name = element.Name()
		}
		fmt.Fprintf(&fields, "  %s %s;\n", name, strings.ToLower(wordStart.ReplaceAllString(field.Name, "_$0")))
	}
	h.printf("\nstruct %[1]s {\n%s};\nstatic_assert(sizeof(%[1]s) == %[3]d);\n", t.Name(), fields.String(), t.Size())
}
