// Package probe lets tests compare a binding with NVIDIA's real header and library.
package probe

import (
	_ "embed" // for probe.h
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/native"
)

//go:embed probe.h
var comparisons string

// Binding is all that some Go code assumes of a library.
type Binding struct {
	Library   string // the file
	Header    string
	Include   []string       // folders
	API       any            // what native.Load fills
	Constants string         // Go source in which each constant reads: name = 1 // C_NAME
	Structs   map[string]any // by C name; their fields have C's names, with a capital
}

// Check finds each function in the library, and has g++ check each constant, each field's place, and the number,
// kind and size of each function's arguments.
func (b Binding) Check() error {
	if err := native.Load(b.Library, b.API); err != nil {
		return err
	}
	source := fmt.Sprintf("#include <%s>\n%s%s%s%s", b.Header, comparisons, b.constants(), b.functions(), b.structs())
	compile := exec.Command("g++", "-std=c++17", "-fsyntax-only", "-w", "-x", "c++", "-")
	for _, folder := range b.Include {
		compile.Args = append(compile.Args, "-isystem", folder)
	}
	compile.Stdin = strings.NewReader(source)
	if output, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("%s disagrees (%w):\n%s", b.Header, err, output)
	}
	return nil
}

func assert(text *strings.Builder, format string, args ...any) {
	fmt.Fprintf(text, "static_assert(%[1]s, %[1]q);\n", fmt.Sprintf(format, args...))
}

// constants makes one with no C name fail to compile.
func (b Binding) constants() string {
	var text strings.Builder
	for _, match := range regexp.MustCompile(`= (\S+)[ /]*(\w*)`).FindAllStringSubmatch(b.Constants, -1) {
		assert(&text, "%s == %s", match[1], match[2])
	}
	return text.String()
}

func (b Binding) functions() string {
	var text strings.Builder
	for field := range reflect.TypeOf(b.API).Elem().Fields() {
		name, types := field.Tag.Get("c"), []string{describe(field.Type.Out(0))}
		for in := range field.Type.Ins() {
			types = append(types, describe(in))
		}
		fmt.Fprintf(&text, "#ifdef %[1]s\n#error %[1]s is a macro for another version\n#endif\n", name)
		assert(&text, "matches<%s>(%s)", strings.Join(types, ", "), name)
	}
	return text.String()
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Uintptr:
		return "Word"
	case reflect.UnsafePointer:
		return "AnyPointer"
	case reflect.String:
		return "Pointer<1>"
	case reflect.Struct:
		return fmt.Sprintf("Struct<%d>", t.Size())
	case reflect.Pointer:
		return fmt.Sprintf("Pointer<%d>", t.Elem().Size())
	}
	return fmt.Sprintf("Integer<%d>", t.Size())
}

func (b Binding) structs() string {
	var text strings.Builder
	for name, value := range b.Structs {
		t := reflect.TypeOf(value)
		assert(&text, "sizeof(%s) == %d", name, t.Size())
		for field := range t.Fields() {
			assert(&text, "offsetof(%s, %s%s) == %d", name, strings.ToLower(field.Name[:1]), field.Name[1:], field.Offset)
		}
	}
	return text.String()
}
