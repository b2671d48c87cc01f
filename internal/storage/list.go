package storage

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// List returns the names of the files and of the folders directly in a folder, each sorted as text.
// It leaves out hidden names and the folders that archivers and network drives add. It follows symbolic links, and
// counts a broken link as a file, so that whoever reads it reports it.
func List(ctx context.Context, folder string) (files, folders []string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	if IsRemote(folder) {
		listed, err := client().List(ctx, folder)
		return slices.DeleteFunc(slices.Clone(listed.Files), isHidden), slices.DeleteFunc(slices.Clone(listed.Folders), isHidden), err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		name, mode := entry.Name(), entry.Type()
		if isHidden(name) {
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

func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || name == "__MACOSX" || name == "@eaDir"
}

// CompareNaturally orders names with each run of digits taken as a number, so that 2 comes before 10.
func CompareNaturally(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		m, n := leadingDigits(x), leadingDigits(y)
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

func leadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
