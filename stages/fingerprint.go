package stages

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/cachefile"
)

// fingerprinter returns a function that hashes everything that the samples reaching the current stage depend on.
// That function is called after the run has begun, since it looks at every file and needs the measured values.
func (c *compiler) fingerprinter() func(context.Context) cachefile.Fingerprint {
	d := c.dataset
	before := c.spec.Stages[:len(c.spec.Stages)-len(c.laterStages)-1]
	before, measurements := slices.DeleteFunc(slices.Clone(before), isPrefetch), slices.Clone(d.measurements)
	return func(ctx context.Context) cachefile.Fingerprint {
		sum := sha256.New()
		writeOptions(sum, reflect.ValueOf([]any{c.env.Name, c.env.Seed, c.env.Part, d.source, d.info.Classes, d.info.Measured, d.info.Decoder, before}))
		for _, m := range measurements {
			fmt.Fprintln(sum, m.moments.Values())
		}
		for _, f := range d.info.Fields {
			if tokens, ok := d.info.Tokens[f.Name]; ok {
				fmt.Fprintln(sum, tokens.Digest())
			}
		}
		if len(d.recipes) > 0 {
			fmt.Fprintln(sum, d.recipes)
		}
		for _, location := range d.info.Paths {
			writeFiles(ctx, sum, location, d.cacheFiles)
			if i := strings.LastIndexByte(location, '#'); i >= 0 { // It may be file#key.
				writeFiles(ctx, sum, location[:i], d.cacheFiles)
			}
		}
		return cachefile.Fingerprint(sum.Sum(nil))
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

// writeFiles writes the path, size and version of each file that a location stands for, except the dataset's own caches.
// It ignores errors, because the source reports what it cannot read.
func writeFiles(ctx context.Context, w io.Writer, location string, caches []string) {
	found, _ := storage.Find(ctx, location)
	if found.Root == location { // A folder of classes has its files further down.
		if below, err := storage.Glob(ctx, location, "**"); err == nil {
			found.Files = below
		}
	}
	for i := range found.Files {
		path := found.Path(i)
		if info, err := storage.Stat(ctx, path); err == nil && !slices.Contains(caches, path) {
			fmt.Fprintln(w, path, info.Size(), storage.Version(info))
		}
	}
}
