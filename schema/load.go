package schema

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pipe/pipe/schema/internal/tree"
)

// The top-level keys that Load handles itself.
const (
	extendsKey    = "extends"
	varsKey       = "vars"
	ignoredPrefix = "x-"

	extendsDoc = "A spec that this one is merged over."
	varsDoc    = "Values for `$name` and `${name}`."
	ignoredDoc = "Ignored: a place for anchors."
)

// Load reads the spec at path, resolves it, and decodes it strictly into the struct *into, reporting every fault.
// It handles the top-level keys extends, vars and x-… itself. The overrides apply in order.
// It returns nil if the file, or one that it extends, could not be read or parsed.
func Load(path string, into any, catalog Catalog, overrides []Override, faults *Faults) *Document {
	return LoadText(path, nil, into, catalog, overrides, faults)
}

// LoadText is like [Load], but takes text as the contents of the file. If text is nil, it reads the file.
func LoadText(path string, text []byte, into any, catalog Catalog, overrides []Override, faults *Faults) *Document {
	files := readChain(path, text, faults)
	if files == nil {
		return nil
	}
	f := newStructForm(catalog, into)
	m := merger{vars: resolveVars(files, overrides, faults), faults: faults}

	var root *tree.Node
	for _, file := range files {
		root = m.merge(f, root, body(file))
	}
	root = root.At(files[len(files)-1].Pos)
	for _, o := range overrides {
		if o.value != nil && o.path[0] != varsKey {
			root = setter{m, o}.set(f, root, 0)
		}
	}
	d := decoder{catalog: catalog, scope: m.vars, faults: faults}
	return &Document{root: d.decode(f, root, reflect.ValueOf(into).Elem(), ""), vars: m.vars}
}

// body returns a file without the keys that Load handles.
func body(file *tree.Node) *tree.Node {
	return tree.NewMap(file.Pos, slices.DeleteFunc(slices.Clone(file.Pairs), func(p tree.Pair) bool {
		return p.Key.Text == extendsKey || p.Key.Text == varsKey || strings.HasPrefix(p.Key.Text, ignoredPrefix)
	})...)
}

// readChain returns the mappings of a spec and of all that it extends, the deepest base first; or nil.
func readChain(path string, text []byte, faults *Faults) []*tree.Node {
	var files []*tree.Node
	var paths []string
	for at := (Place{pos: tree.Pos{File: path}}); ; {
		file := readFile(path, text, at, faults)
		if file == nil {
			return nil
		}
		files, paths = slices.Insert(files, 0, file), append(paths, path)

		base := file.Get(extendsKey)
		if base.IsAbsent() {
			return files
		}
		if base = basePath(base, paths); base.Kind == tree.Invalid {
			faults.report(base)
			return nil
		}
		path, text, at = base.Text, nil, Place{pos: base.Pos}
	}
}

// readFile returns a file's mapping, or nil. If it cannot be read, the fault is at the place that named it.
func readFile(path string, text []byte, at Place, faults *Faults) *tree.Node {
	source, err := tree.Read(path, text)
	if err != nil {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		faults.Errorf(at, "cannot read %s: %v; check the path", path, err)
		return nil
	}
	root, problems := tree.Parse(source)
	faults.report(problems...)
	switch {
	case root == nil || root.Kind == tree.Invalid:
	case root.Kind == tree.Map:
		return root
	case root.Kind == tree.Null:
		faults.Errorf(Place{pos: tree.Pos{File: path, Line: 1, Column: 1}}, `the spec is empty; write "key: value" lines in it`)
	default:
		faults.Errorf(Place{pos: root.Pos}, `a spec is a mapping of "key: value" lines, not %s`, describeNode(root))
	}
	return nil
}

// basePath returns the path that the last file of a chain extends, or an Invalid node.
func basePath(n *tree.Node, chain []string) *tree.Node {
	var noVars *scope // Variables are not known until the whole chain has been read.
	switch resolved := noVars.resolve(n); {
	case resolved.Kind == tree.Invalid && n.Kind == tree.Scalar && !strings.Contains(n.Text, "${env:"):
		return tree.NewInvalid(n.Pos, "extends is read before vars, so it cannot use them; write the path")
	case resolved.Kind == tree.Invalid:
		return resolved
	case resolved.Kind != tree.Scalar:
		return tree.NewInvalid(n.Pos, "extends needs the path of one spec, not %s", describeNode(n))
	default:
		n = resolved
	}
	if schemePrefix.MatchString(n.Text) {
		return tree.NewInvalid(n.Pos, "extends needs a local file; download that spec, and give its path")
	}
	if err := checkPath(n.Text); err != nil {
		return tree.NewInvalid(n.Pos, "extends %v", err)
	}
	path := resolvePath(filepath.Dir(chain[len(chain)-1]), n.Text)
	if i := slices.IndexFunc(chain, func(earlier string) bool { return sameFile(earlier, path) }); i >= 0 {
		return tree.NewInvalid(n.Pos, "specs form a cycle, %s extends %s; remove one extends", strings.Join(chain[i:], " extends "), path)
	}
	if len(chain) >= tree.MaxDepth {
		return tree.NewInvalid(n.Pos, "specs extend one another more than %d deep; join some of them", tree.MaxDepth)
	}
	return tree.NewText(n.Pos, path)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
