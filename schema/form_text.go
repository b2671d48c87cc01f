package schema

import (
	"encoding"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/storage/location"
	"github.com/pipe/pipe/schema/internal/tree"
)

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

type boolForm struct{ declaration }

func (boolForm) describe() string { return "true or false" }

func (boolForm) fits(n *tree.Node) bool {
	_, ok := booleans[strings.ToLower(n.Text)]
	return ok
}

func (boolForm) decode(_ *decoder, n *tree.Node, into reflect.Value, v *value) error {
	into.SetBool(booleans[strings.ToLower(n.Text)])
	v.text = strconv.FormatBool(into.Bool())
	return nil
}

// textForm is a string or a TextUnmarshaler. It takes any scalar's text, unless it has choices.
type textForm struct {
	declaration
	choices []string
}

func newTextForm(d declaration) textForm {
	if lister, ok := reflect.TypeAssert[interface{ Choices() []string }](reflect.New(d.typ)); ok && d.limits.enum == nil {
		return textForm{d, lister.Choices()}
	}
	return textForm{d, d.limits.enum}
}

func (f textForm) words() []string { return f.choices }

func (f textForm) describe() string {
	switch len(f.choices) {
	case 0:
		return "text"
	case 1, 2:
		return strings.Join(f.choices, " or ")
	}
	return "one of " + strings.Join(f.choices, ", ")
}

func (f textForm) fits(n *tree.Node) bool {
	return n.Kind == tree.Scalar && (len(f.choices) == 0 || slices.Contains(f.choices, n.Text))
}

func (f textForm) decode(d *decoder, n *tree.Node, into reflect.Value, v *value) error {
	v.text, v.quoted = n.Text, true
	parser, ok := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr())
	if !ok {
		into.SetString(n.Text)
	} else if err := parser.UnmarshalText([]byte(n.Text)); err != nil {
		into.SetZero()
		d.errorf(v, n, "%s: %v", subject(v.name), err)
		return errReported
	}
	return nil
}

// A scheme has two letters or more, so that a Windows drive is not one.
var schemePrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

type pathForm struct{ declaration }

func (pathForm) describe() string { return "a path" }

func (pathForm) fits(n *tree.Node) bool { return n.Kind == tree.Scalar }

func (pathForm) decode(_ *decoder, n *tree.Node, into reflect.Value, v *value) error {
	if err := checkPath(n.Text); err != nil {
		return err
	}
	v.text, v.quoted = resolvePath(n.Dir, n.Text), true
	into.SetString(v.text)
	return nil
}

func checkPath(path string) error {
	if path == "" {
		return errors.New("needs a path, not empty text")
	}
	if strings.HasPrefix(path, "~/") {
		return errors.New("starts with ~, which only a shell expands; write ${env:HOME} in its place")
	}
	if scheme := schemePrefix.FindString(path); scheme != "" && !location.IsRemote(path) {
		return fmt.Errorf("starts with %s, which cannot be read; give a local path, or one with s3://, https://, http:// or hf://", truncate(scheme))
	}
	return location.Check(path)
}

// resolvePath joins a relative path to dir. It keeps a final slash and a #key.
func resolvePath(dir, path string) string {
	if location.IsRemote(path) {
		return location.Conceal(path)
	}
	if filepath.IsAbs(path) {
		return path
	}
	file, _, _ := strings.Cut(path, "#")
	joined := filepath.Join(dir, file)
	if file == "" || os.IsPathSeparator(file[len(file)-1]) {
		joined = strings.TrimSuffix(joined, string(filepath.Separator)) + string(filepath.Separator)
	}
	return joined + path[len(file):]
}
