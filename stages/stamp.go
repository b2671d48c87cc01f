package stages

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/cachefile"
)

// stamper returns a function that sums up all that the samples reaching the current stage depend on.
// It is called once the run has begun, since it looks at every file and needs the measured values.
func (c *compiler) stamper() func() cachefile.Stamp {
	before := c.spec.Stages[:len(c.spec.Stages)-len(c.rest)-1]
	before, measures := slices.DeleteFunc(slices.Clone(before), prefetches), slices.Clone(c.measures)
	return func() cachefile.Stamp {
		sum := sha256.New()
		writeOptions(sum, reflect.ValueOf([]any{c.env.Name, c.env.Seed, c.env.Part, c.source, c.info.Classes, c.info.Measured, c.info.Decoder, before}))
		for _, m := range measures {
			fmt.Fprintln(sum, m.Values())
		}
		seen := map[string]bool{}
		for _, pattern := range c.info.Paths {
			matches, _ := filepath.Glob(pattern) // What is not a pattern is a plain name.
			for _, path := range append(matches, pattern, pattern[:max(strings.LastIndexByte(pattern, '#'), 0)]) {
				writeFiles(sum, path, c.cacheFiles, seen)
			}
		}
		return cachefile.Stamp(sum.Sum(nil))
	}
}

// writeOptions writes decoded options in a form that depends on neither their spelling nor their place.
func writeOptions(w io.Writer, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		writeOptions(w, v.Elem())
	case reflect.Slice, reflect.Array:
		fmt.Fprintln(w, v.Len())
		for _, item := range v.Seq2() {
			writeOptions(w, item)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[expr.Expr]() {
			e, _ := reflect.TypeAssert[expr.Expr](v)
			fmt.Fprintf(w, "%q\n", e.String())
		}
		for field, value := range v.Fields() {
			// Auto is the type of the options that never change results.
			if (field.IsExported() || field.Anonymous) && field.Type != reflect.TypeFor[schema.Place]() && field.Type != reflect.TypeFor[schema.Auto]() {
				writeOptions(w, value)
			}
		}
	default:
		fmt.Fprintf(w, "%#v\n", v)
	}
}

// writeFiles writes the name, size and time of each file at or under path, but for the caches and their partial files.
func writeFiles(w io.Writer, path string, caches []string, seen map[string]bool) {
	switch info, err := os.Stat(path); {
	case err != nil || slices.ContainsFunc(caches, func(cache string) bool { return cachefile.Owns(cache, path) }):
	case !info.IsDir():
		fmt.Fprintln(w, path, info.Size(), info.ModTime().UnixNano())
	default:
		target, _ := filepath.EvalSymlinks(path) // Links can form loops.
		if seen[target] {
			return
		}
		seen[target] = true
		entries, _ := os.ReadDir(path) // The source reports a folder that it cannot read.
		for _, entry := range entries {
			writeFiles(w, filepath.Join(path, entry.Name()), caches, seen)
		}
	}
}
