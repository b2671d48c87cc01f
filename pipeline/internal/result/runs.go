package result

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Run is one line in a list of runs.
type Run struct {
	Dir      string   `json:"dir"`
	Name     string   `json:"name"`
	Status   string   `json:"status"`
	Error    string   `json:"error,omitempty"` // why it failed, or why it cannot be read
	Epochs   int      `json:"epochs"`
	Metrics  Metrics  `json:"metrics"`  // of its chosen weights; until it has chosen, the last
	Settings Settings `json:"settings"` // those in which the listed runs differ
}

// Setting is a value of a spec, as a line of YAML. It is "" where the spec has nothing at the path.
type Setting struct{ Path, Value string }

// Settings are values of one spec. In JSON they are an object.
type Settings []Setting

// String gives them as --set takes them.
func (s Settings) String() string {
	var pairs []string
	for _, setting := range s {
		pairs = append(pairs, setting.Path+"="+setting.Value)
	}
	return strings.Join(pairs, ", ")
}

// Titles gives the shortest end of each path that is no other's and has a word in it, to head a column.
func (s Settings) Titles() (titles []string) {
	for _, own := range s {
		keys := strings.Split(own.Path, ".")
		title := own.Path
		for start := len(keys) - 1; start > 0; start-- {
			end := strings.Join(keys[start:], ".")
			shared := slices.ContainsFunc(s, func(other Setting) bool { return other != own && strings.HasSuffix("."+other.Path, "."+end) })
			if !shared && strings.Trim(end, ".0123456789") != "" {
				title = end
				break
			}
		}
		titles = append(titles, title)
	}
	return titles
}

// Cells gives the values, to fill a row.
func (s Settings) Cells() (cells []string) {
	const widest = 40
	for _, setting := range s {
		text := []rune(cmp.Or(setting.Value, "–"))
		if len(text) > widest {
			text = slices.Concat(text[:widest/2], []rune("…"), text[len(text)-widest/2:])
		}
		cells = append(cells, string(text))
	}
	return cells
}

// MarshalJSON implements json.Marshaler. A value that JSON can hold as it is written, such as a number, is not quoted.
func (s Settings) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for _, setting := range s {
		var value any = setting.Value
		if text := []byte(cmp.Or(setting.Value, "null")); json.Valid(text) {
			value = json.RawMessage(text)
		}
		member, err := json.Marshal(map[string]any{setting.Path: value})
		if err != nil {
			return nil, err
		}
		members = append(members, member[1:len(member)-1])
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}
