package schema_test

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/pipe/pipe/schema"
)

// FuzzLoad checks that any spec and override give either printable errors or a document that survives being written.
func FuzzLoad(f *testing.F) {
	f.Add(wholeSpec, "stages.2.batch.size=64")
	f.Add(wholeSpec, "model.layers.2.pair={units: [$batch]}")
	f.Add("vars: {a: $b, b: '${a}'}\nseed: $a", "vars.b=1")
	f.Add("x-a: &a {size:64}\nstages: [batch: *a, filter: f(a, b)]", "loss.0=null")
	f.Add("name: \"a\n\tb: [", "name='$$'")
	f.Add("variants: {a: {b: [null, '', $c]}}\nloss: [mse, mae: 2]", "fills.a.b=1/3")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, set string) {
		if strings.Contains(text, "extends") {
			t.Skip("it could read any file")
		}
		var overrides []schema.Override
		if o, err := schema.ParseOverride(set); err == nil {
			overrides = append(overrides, o)
		}
		path := filepath.Join(dir, "s.yaml")
		write(t, path, text)
		var l loaded
		l.doc = schema.Load(path, &l.spec, catalog, overrides, &l.faults)

		for _, fault := range l.faults.Errors() {
			if shown := fault.Error() + strings.Replace(fault.Excerpt(), "\n", "", 1); strings.ContainsFunc(shown, unicode.IsControl) {
				t.Errorf("%q holds a control character", shown)
			}
		}
		if len(l.faults.Errors()) == 0 {
			write(t, path, string(l.doc.YAML()))
			same(t, loadFile(t, path), &l)
		}
	})
}
