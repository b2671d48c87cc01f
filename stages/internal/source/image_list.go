package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
)

// listing is the image files that a path stands for.
type listing struct {
	root    string
	files   []string // below root, with slashes
	pattern string   // that they match
	named   bool     // the path was that of the one file
}

func (l *listing) path(file int) string {
	return filepath.Join(l.root, filepath.FromSlash(l.files[file]))
}

// listImages lists a file, a folder or a glob, in natural order. A path that exists is never taken for a glob.
func listImages(location string) (listing, error) {
	l := listing{root: location, pattern: "*"}
	info, err := os.Stat(location)
	switch {
	case err == nil && info.Mode().IsRegular():
		return listing{root: filepath.Dir(location), files: []string{filepath.Base(location)}, named: true}, nil
	case err != nil:
		if l.root, l.pattern = splitGlob(location); !isGlob(l.pattern) {
			return l, err
		}
	}
	if l.files, err = findImages(l.root, l.pattern); err != nil || len(l.files) > 0 {
		return l, err
	}
	if _, folders, _ := readFolder(l.root); len(folders) > 0 && l.pattern == "*" {
		return l, fmt.Errorf("%s has folders but no images; write %s for all below it, or use image_folder if they are classes",
			l.root, filepath.Join(l.root, "**", "*"))
	}
	return l, fmt.Errorf("%s gives no TIFF, PNG or JPEG images", location)
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// splitGlob cuts a path after the deepest folder that exists.
func splitGlob(location string) (root, pattern string) {
	for root = location; root != filepath.Dir(root); {
		root, pattern = filepath.Dir(root), path.Join(filepath.Base(root), pattern)
		if _, err := os.Stat(root); err == nil {
			break
		}
	}
	return root, pattern
}

// findImages gives the images below root that match a pattern, in natural order. `**` stands for any depth of folders.
func findImages(root, pattern string) ([]string, error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, fmt.Errorf("%q is not a glob: %w", pattern, err)
	}
	if path.Base(pattern) == "**" {
		pattern += "/*"
	}
	s := search{root: root}
	if err := s.walk("", strings.Split(pattern, "/"), nil); err != nil {
		return nil, err
	}
	slices.SortFunc(s.found, compareNaturally)
	return keepImages(root, slices.Compact(s.found)), nil
}

type search struct {
	root  string
	found []string
}

// walk matches what lies in a folder against the parts of a pattern. The parents guard against a link that leads back up.
func (s *search) walk(folder string, parts []string, parents []fs.FileInfo) error {
	full := filepath.Join(s.root, folder)
	info, err := os.Stat(full)
	if err != nil || slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return err
	}
	files, folders, err := readFolder(full)
	if err != nil {
		return err
	}
	descend := func(names, rest []string) {
		for _, name := range names {
			if err == nil {
				err = s.walk(path.Join(folder, name), rest, append(parents, info))
			}
		}
	}
	for ; parts[0] == "**"; parts = parts[1:] {
		descend(folders, parts)
	}
	if len(parts) > 1 {
		descend(matching(parts[0], folders), parts[1:])
		return err
	}
	for _, name := range matching(parts[0], files) {
		s.found = append(s.found, path.Join(folder, name))
	}
	return err
}

// matching filters names in place. Case is ignored in the extension, so that *.jpg finds a camera's .JPG too.
func matching(pattern string, names []string) []string {
	lowered := func(name string) string {
		extension := path.Ext(name)
		return strings.TrimSuffix(name, extension) + strings.ToLower(extension)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		exact, _ := path.Match(pattern, name)
		if exact {
			return false
		}
		folded, _ := path.Match(lowered(pattern), lowered(name))
		return !folded
	})
}

// readFolder lists a folder, sorted, without what operating systems and archivers leave behind.
// A broken link counts as a file, so that it is reported.
func readFolder(folder string) (files, folders []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		name, mode := entry.Name(), entry.Type()
		if strings.HasPrefix(name, ".") || name == "__MACOSX" || name == "@eaDir" {
			continue
		}
		if mode&fs.ModeSymlink != 0 {
			mode = 0
			if target, err := os.Stat(filepath.Join(folder, name)); err == nil {
				mode = target.Mode()
			}
		}
		if mode.IsDir() {
			folders = append(folders, name)
		} else if mode.IsRegular() {
			files = append(files, name)
		}
	}
	return files, folders, err
}

// meansImage says whether a file's extension is that of an image. One in a format that cannot be read counts,
// so that it is reported and not silently lost.
var meansImage = map[string]bool{
	".png": true, ".jpg": true, ".jpeg": true, ".tif": true, ".tiff": true,
	".bmp": true, ".gif": true, ".webp": true, ".heic": true, ".avif": true,
	".txt": false, ".json": false, ".xml": false, ".csv": false, ".md": false, ".yaml": false, ".db": false, ".ini": false,
}

// keepImages filters files in place. It opens only those whose extension says nothing.
func keepImages(root string, files []string) []string {
	return slices.DeleteFunc(files, func(name string) bool {
		if image, known := meansImage[strings.ToLower(path.Ext(name))]; known {
			return !image
		}
		return errors.Is(withFile(filepath.Join(root, name), func(f raster.File) error {
			_, err := picture.Pages(f)
			return err
		}), picture.ErrNotImage)
	})
}

// compareNaturally orders names with each run of digits taken as a number, so that 2 comes before 10.
func compareNaturally(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		m, n := countDigits(x), countDigits(y)
		if m == 0 || n == 0 {
			if x[0] != y[0] {
				return cmp.Compare(x[0], y[0])
			}
			m, n = 1, 1
		} else if p, q := strings.TrimLeft(x[:m], "0"), strings.TrimLeft(y[:n], "0"); p != q {
			return cmp.Or(cmp.Compare(len(p), len(q)), cmp.Compare(p, q))
		}
		if x, y = x[m:], y[n:]; (x == "") != (y == "") {
			return cmp.Compare(len(x), len(y))
		}
	}
	return cmp.Compare(a, b)
}

func countDigits(s string) (n int) {
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
