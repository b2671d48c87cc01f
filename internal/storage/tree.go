package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// tree is the file system that a glob walks: what List shows below a root folder.
type tree struct {
	ctx     context.Context
	root    string
	visited map[string]fs.FileInfo // the folders listed so far, by their path below root
}

func newTree(ctx context.Context, root string) *tree {
	return &tree{ctx: ctx, root: root, visited: map[string]fs.FileInfo{}}
}

// Open is required by fs.FS, but a glob calls only Stat and ReadDir.
func (*tree) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (t *tree) Stat(name string) (fs.FileInfo, error) {
	return Stat(t.ctx, Join(t.root, name))
}

// ReadDir shows a folder as empty if it is one of its own parents, so that a link that leads back up ends the walk.
func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	info, err := t.Stat(name)
	if err != nil {
		return nil, err
	}
	for parent := name; parent != path.Dir(parent); {
		if parent = path.Dir(parent); os.SameFile(t.visited[parent], info) {
			return nil, nil
		}
	}
	t.visited[name] = info
	files, folders, err := List(t.ctx, Join(t.root, name))
	entries := make([]fs.DirEntry, 0, len(files)+len(folders))
	for _, file := range files {
		entries = append(entries, entry{name: file})
	}
	for _, folder := range folders {
		entries = append(entries, entry{name: folder, mode: fs.ModeDir})
	}
	return entries, err
}

// listAhead lists, many at once, the remote folders that a walk by a pattern will visit one by one, and which are then
// remembered. The walk reports any error.
func listAhead(ctx context.Context, root, pattern string) {
	level, anyDepth := []string{root}, false
	for segments := strings.Split(pattern, "/"); len(level) > 0; {
		segment := segments[0]
		if anyDepth = anyDepth || segment == "**"; !anyDepth {
			segments = segments[1:]
		}
		below := make([][]string, len(level))
		err := Overlap(len(level), func(i int) error {
			_, folders, err := List(ctx, level[i])
			for _, name := range folders {
				if matches, _ := path.Match(segment, name); matches || anyDepth {
					below[i] = append(below[i], Join(level[i], name))
				}
			}
			return err
		})
		if level = slices.Concat(below...); err != nil || len(segments) == 0 {
			return
		}
	}
}

// entry is a name that List gave.
type entry struct {
	name string
	mode fs.FileMode
}

func (e entry) Name() string             { return e.name }
func (e entry) IsDir() bool              { return e.mode.IsDir() }
func (e entry) Type() fs.FileMode        { return e.mode }
func (entry) Info() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }
