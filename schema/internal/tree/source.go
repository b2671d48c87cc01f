package tree

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Source is a piece of YAML and where it came from.
type Source struct {
	name   string
	dir    string
	lines  []string
	inline bool // not a file, so its lines and columns would help nobody
}

// Inline returns a source that is not a file, such as an argument. Relative paths in it start at dir.
func Inline(name, dir, text string) *Source {
	return &Source{name: name, dir: dir, lines: splitLines(text), inline: true}
}

// Read reads a file of UTF-8, or of UTF-16 with a byte order mark. If data is not nil, it stands for the contents.
func Read(path string, data []byte) (*Source, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err == nil && data == nil {
		data, err = readStart(path)
	}
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, errors.New("it is larger than 4 MiB, the limit for a spec")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	return &Source{name: path, dir: dir, lines: splitLines(string(text))}, nil
}

// readStart reads enough of a file to tell whether it is too large.
func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxBytes+1))
}

func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

// line returns a line by its number from 1, or "" if there is none.
func (s *Source) line(number int) string {
	if number < 1 || number > len(s.lines) {
		return ""
	}
	return s.lines[number-1]
}

// Pos is the position of the source as a whole.
func (s *Source) Pos() Pos { return Pos{File: s.name} }

func (s *Source) pos(line, column, width int) Pos {
	if s.inline {
		return s.Pos()
	}
	return Pos{File: s.name, Line: line, Column: column, Width: width, Text: s.line(line)}
}

// Pos is where a node was written. Lines and columns count from 1, and are 0 where there are none.
type Pos struct {
	File         string
	Line, Column int
	Width        int    // in characters; it may run past the line's end
	Text         string // the whole line
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}
