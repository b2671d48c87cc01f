package webdataset

import "testing"

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a": [[1, 2.5], [true, null, "3"]]}`), "a")
	f.Add([]byte("\ufeff{\"a\": {\"b.c\": 1e999}}"), "a.b.c")
	f.Add([]byte(`{"": {"": null}`), ".")
	f.Fuzz(func(t *testing.T, file []byte, key string) {
		if cells, _ := appendJSON(nil, file, key); 2*len(cells) > len(file) {
			t.Errorf("%d bytes give %d values", len(file), len(cells))
		}
	})
}
