package stages

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestIdentityFollowsTheSamplesAndNotTheirPlace(t *testing.T) {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	identify := func(source string, files map[string]string) Identity {
		dir := t.TempDir()
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		id, err := dataset(t, fmt.Sprintf(source, dir), "", true).Identity(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	const table, photos = "{csv: {path: %q, fields: {x: a}}}", "{images: {image: %q}}"
	type contents = map[string]string
	rows, pictures := contents{"t.csv": "a,b\n1,2\n3,4\n"}, contents{"a.png": picture.String(), "b.png": picture.String()}
	for _, c := range []struct {
		source        string
		before, after contents
		want          string
	}{
		{table, rows, contents{"moved.csv": "a,b\n1,2\n3,an unused cell\n"}, ""},
		{table, rows, contents{"t.csv": "a,b\n3,4\n1,2\n"}, "another order"},
		{table, rows, contents{"t.csv": "a,b\n1,2\n"}, "had 2 samples, and now has 1"},
		{photos, pictures, pictures, ""},
		{photos, pictures, contents{"a.png": picture.String(), "c.png": picture.String()}, "other names"},
	} {
		got := identify(c.source, c.after).Change(identify(c.source, c.before))
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: the change is %q, want %q", c.source, got, c.want)
		}
	}
}
