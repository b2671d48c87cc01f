package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipe/pipe/internal/storage/location"
)

// ErrNotPlainFile is Find's error for a pipe, a socket or a device.
var ErrNotPlainFile = errors.New("is not a plain file")

// Listing is the files that a path in a spec stands for.
type Listing struct {
	Root    string   // a folder that exists
	Pattern string   // the glob that was matched below Root; empty if the path named one file
	Files   []string // relative to Root, with forward slashes

	paths map[string]string // by their names in Files, those that cannot be joined to Root
}

// IsOneFile reports whether the path named a file, and not a folder or a glob.
func (l *Listing) IsOneFile() bool { return l.Pattern == "" }

// Path returns the full path of Files[i].
func (l *Listing) Path(i int) string {
	if path, ok := l.paths[l.Files[i]]; ok {
		return path
	}
	return Join(l.Root, l.Files[i])
}

// Merge joins the listings of several paths. The files keep their names, unless two would have the same: all are then named by
// their whole paths.
func Merge(listings []Listing) Listing {
	if len(listings) == 1 {
		return listings[0]
	}
	merged, paths := Listing{Root: listings[0].Root, Pattern: "*", paths: map[string]string{}}, []string(nil)
	for _, l := range listings {
		for i, name := range l.Files {
			merged.Files, merged.paths[name], paths = append(merged.Files, name), l.Path(i), append(paths, l.Path(i))
		}
	}
	if len(merged.paths) < len(paths) {
		merged.Files = paths
		for _, path := range paths {
			merged.paths[path] = path
		}
	}
	return merged
}

// Find expands a path that names a file, a folder or a glob. A folder stands for the files directly in it.
// The part of a path that exists is never taken for a glob. An empty folder or a glob without matches is not an error.
func Find(ctx context.Context, path string) (Listing, error) {
	l := Listing{Root: path, Pattern: "*"}
	info, err := Stat(ctx, path)
	switch {
	case IsUnavailable(err), err != nil && location.IsWeb(path):
		return Listing{}, err
	case err != nil:
		if l.Root, l.Pattern = splitGlob(ctx, path); !IsGlob(l.Pattern) {
			return Listing{}, err
		}
	case info.Mode().IsRegular():
		name := location.Base(path)
		return Listing{Root: Dir(path), Files: []string{name}, paths: map[string]string{name: path}}, nil
	case !info.IsDir():
		return Listing{}, fmt.Errorf("%s %w", path, ErrNotPlainFile)
	}
	l.Files, err = Glob(ctx, l.Root, l.Pattern)
	return l, err
}

// IsGlob reports whether a pattern has a wildcard.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// splitGlob cuts a path after the deepest folder that exists.
func splitGlob(ctx context.Context, glob string) (root, pattern string) {
	for root = glob; root != Dir(root); {
		root, pattern = Dir(root), path.Join(location.Base(root), pattern)
		if _, err := Stat(ctx, root); err == nil {
			break
		}
	}
	return root, pattern
}

// Glob returns the files below root that match a pattern, relative to root, in natural order: 2.png before 10.png.
//
// The syntax is that of path.Match, and ** stands for any depth of folders. Braces are ordinary characters. The case of
// a file's extension is ignored, so that *.jpg also finds a camera's .JPG. What List leaves out never matches.
func Glob(ctx context.Context, root, pattern string) ([]string, error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, fmt.Errorf("%q is not a glob: %w", pattern, err)
	}
	if path.Base(pattern) == "**" {
		pattern += "/*"
	}
	if IsRemote(root) {
		listAhead(ctx, root, pattern)
	}
	// doublestar finds every file in the matching folders. Their names are matched here, where an extension's case
	// can be ignored.
	folders, name := path.Split(escapeExtraSyntax.Replace(pattern))
	candidates := folders + "*"
	if path.Base(folders) == "**" { // A final ** gives the same files as **/*, and lists each folder only once.
		candidates = path.Clean(folders)
	}
	var files []string
	err := doublestar.GlobWalk(newTree(ctx, root), candidates, func(file string, entry fs.DirEntry) error {
		if doublestar.MatchUnvalidated(name, entry.Name()) || doublestar.MatchUnvalidated(lowerExtension(name), lowerExtension(entry.Name())) {
			files = append(files, file)
		}
		return nil
	}, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, CompareNaturally)
	return slices.Compact(files), nil
}

// escapeExtraSyntax escapes what is special to doublestar but not to path.Match. The first three pairs keep what is
// already escaped as it is.
var escapeExtraSyntax = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`, `[!`, `[\!`)

func lowerExtension(name string) string {
	extension := path.Ext(name)
	return strings.TrimSuffix(name, extension) + strings.ToLower(extension)
}
