// Package report makes report.html for a run, a cross-validation or a comparison: curves, sample predictions, and where
// the time and the memory went. A page is one HTML file that needs no network and runs no script.
package report

import (
	"bytes"
	"embed"
	"encoding/base64"
	"html/template"
	"image"
	"image/png"
	"io"
)

// Page is a whole file.
type Page struct {
	Title    string
	Lead     string // the outcome, in a sentence
	Warning  string
	Live     bool // whether the page is still being rewritten, so that a browser should load it again
	Facts    []Fact
	Sections []Section
}

// Fact is a figure that stands out.
type Fact struct{ Name, Value string }

// Section shows whichever of its parts are set, in the order of its fields.
type Section struct {
	Title     string
	Text      string
	Charts    []Chart
	Intervals []Intervals
	Bars      *Bars
	Pictures  []Picture
	Confusion *Confusion
	Table     *Table
	Lists     []List
	Code      string
}

// Table is rows of text. Its columns from Numbers on are aligned to the right.
type Table struct {
	Head    []string
	Numbers int
	Rows    [][]string
	Wraps   bool // whether its cells may be long texts
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// List is steps in order, and remarks on them.
type List struct {
	Title string
	Steps []string
	Notes []string
}

// Picture is an image with a title.
type Picture struct {
	Title string
	Image image.Image
}

// URL holds the image itself.
func (p Picture) URL() (template.URL, error) {
	var data bytes.Buffer
	err := png.Encode(&data, p.Image)
	return template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(data.Bytes())), err
}

//go:embed *.html *.css
var files embed.FS

// Write writes the page as HTML.
func (p *Page) Write(w io.Writer) error {
	t, err := template.New("page.html").Funcs(template.FuncMap{"colour": colour, "short": Short, "tick": tick}).ParseFS(files, "*")
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// colours is how many the style sheet has.
const colours = 6

// colour gives the number of the style sheet's colour for a series.
func colour(series int) int { return series % colours }
