package kernels

import (
	"embed"
	"io/fs"
	"regexp"
)

// OldestDriver is the CUDA version that a driver needs to read the PTX, as 1000·major + 10·minor.
const OldestDriver = 12010

//go:embed ptx/*.ptx
var embedded embed.FS

// Module is the code of one .cu file.
type Module struct {
	PTX     string
	Kernels []string
}

// Modules lists all the code.
func Modules() []Module {
	entry := regexp.MustCompile(`\.entry (\w+)`)
	paths, _ := fs.Glob(embedded, "ptx/*") // embedded files cannot fail
	modules := make([]Module, len(paths))
	for i, path := range paths {
		text, _ := embedded.ReadFile(path)
		modules[i].PTX = string(text)
		for _, match := range entry.FindAllSubmatch(text, -1) {
			modules[i].Kernels = append(modules[i].Kernels, string(match[1]))
		}
	}
	return modules
}
