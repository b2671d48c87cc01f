package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folderOf makes a folder of files, each of which holds its own name.
func folderOf(t *testing.T, names ...string) string {
	t.Helper()
	root := t.TempDir()
	for _, name := range names {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		must(t, os.WriteFile(path, []byte(name), 0o666))
	}
	return root
}

func wantFound(t *testing.T, root, location, want string) {
	t.Helper()
	found, err := Find(t.Context(), filepath.Join(root, location))
	if got := strings.Join(found.Files, " "); err != nil || got != want {
		t.Errorf("%s: got %q and the error %v, want %q", location, got, err, want)
	}
}

func TestFind(t *testing.T) {
	root := folderOf(t, "a/10.png", "a/2.JPG", "a/B.jpg", "a/.hidden.png", "a/deep/er/3.jpg", "a/__MACOSX/4.jpg", "a/.git/5.jpg",
		"[x]/1.png", "b/{p,q}/{1}.png", "b/p/1.png", "c/!.png", "c/d.png", "c/e.png", ".data/6.png")
	for location, want := range map[string]string{
		"a/10.png":       "10.png",
		"a":              "2.JPG 10.png B.jpg",
		"a/*.jpg":        "2.JPG B.jpg",
		"a/*.PNG":        "10.png",
		"a/b*":           "",
		"a/?.*":          "2.JPG B.jpg",
		"a/.*":           "",
		"a/**":           "2.JPG 10.png B.jpg deep/er/3.jpg",
		"a/**/*.jpg":     "2.JPG B.jpg deep/er/3.jpg",
		"a/**/**/3.jpg":  "deep/er/3.jpg",
		"a/**/er/*":      "deep/er/3.jpg",
		"*/deep/*/*":     "a/deep/er/3.jpg",
		"a/missing/*":    "",
		"[x]":            "1.png",
		"[x]/[0-9].png":  "1.png",
		"*/{p,q}/*":      "b/{p,q}/{1}.png",
		"b/*/{1}.png":    "{p,q}/{1}.png",
		"b/*/{*":         "{p,q}/{1}.png",
		"c/[^d].png":     "!.png e.png",
		"c/[!d].png":     "!.png d.png",
		".data/*":        "6.png",
		"**/.data/6.png": "",
	} {
		wantFound(t, root, location, want)
	}
}

func TestFindFollowsLinksButNotInCircles(t *testing.T) {
	root := folderOf(t, "data/a/1.png", "other/2.png")
	for link, target := range map[string]string{"data/a/up": "data", "data/b": "other", "data/3.png": "other/2.png", "data/broken.png": "gone"} {
		if err := os.Symlink(filepath.Join(root, target), filepath.Join(root, link)); err != nil {
			t.Skip("this system refuses symbolic links:", err)
		}
	}
	wantFound(t, root, "data/**", "3.png a/1.png b/2.png broken.png")
	wantFound(t, root, "data/a/**", "1.png up/3.png up/b/2.png up/broken.png")
}

func TestFindReportsWhatItCannotExpand(t *testing.T) {
	root := folderOf(t, "a/1.png")
	if _, err := Find(t.Context(), filepath.Join(root, "a", "2.png")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := Find(t.Context(), filepath.Join(root, "a", "[*")); err == nil || !strings.Contains(err.Error(), `"[*" is not a glob`) {
		t.Errorf("an open bracket gave %v", err)
	}
	if _, err := Find(t.Context(), os.DevNull); !errors.Is(err, ErrNotPlainFile) {
		t.Errorf("a device gave %v", err)
	}
}

func TestEndedContextStopsEveryCall(t *testing.T) {
	root := folderOf(t, "1.png")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	errs := map[string]error{}
	_, errs["Stat"] = Stat(ctx, root)
	_, errs["Open"] = Open(ctx, filepath.Join(root, "1.png"))
	_, _, errs["List"] = List(ctx, root)
	_, errs["Find"] = Find(ctx, filepath.Join(root, "**"))
	_, errs["Create"] = Create(ctx, filepath.Join(root, "new"), 0o666)
	_, errs["Read"] = WithContext(ctx, strings.NewReader("text")).Read(make([]byte, 1))
	for call, err := range errs {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v", call, err)
		}
	}
}

func TestNaturalOrderTakesDigitsAsNumbers(t *testing.T) {
	names := []string{"", "007", "7", "7.png", "7a", "10", "99999999999999999999998", "99999999999999999999999", "a", "a2b3", "a2b10", "a10b1"}
	for i, a := range names {
		for j, b := range names {
			if got := CompareNaturally(a, b); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("%q against %q gives %d", a, b, got)
			}
		}
	}
}
