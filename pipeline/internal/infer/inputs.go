package infer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/jsonrows"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/pipeline/internal/usage"
)

// Inputs are what to predict for. They are pipeline.Inputs, which describes them.
type Inputs struct {
	Paths []string
	Texts []string
	Data  []byte
	Top   int
	Save  string
}

// files are Inputs as a source can read them.
type files struct {
	paths   []string
	names   []string // of the samples, if they are not the source's
	release func()
}

// dataName is what a sample that comes as bytes is called.
const dataName = "input"

func (m *member) filesOf(ctx context.Context, in Inputs) (f files, err error) {
	f.release = func() {}
	kinds := slices.DeleteFunc([]int{len(in.Paths), len(in.Texts), len(in.Data)}, func(n int) bool { return n == 0 })
	switch {
	case m.intakeErr != nil:
		return f, m.intakeErr
	case len(kinds) == 0:
		return f, errors.New("there is no input to predict for")
	case len(kinds) > 1:
		return f, errors.New("give files or texts, but not both")
	case m.intake.ContinuesText():
		if in.Texts, err = textsOf(ctx, in); err != nil {
			return f, err
		}
	case len(in.Paths) > 0:
		f.paths = in.Paths
		return f, nil
	}
	if len(in.Texts) > 0 {
		if in.Data, err = m.rowsOf(in.Texts); err != nil {
			return f, err
		}
		f.names = in.Texts
	}
	if f.paths = make([]string, 1); len(in.Paths) > 0 {
		f.names = in.Paths
	}
	f.paths[0], f.release = storage.Hold(dataName, in.Data)
	return f, nil
}

// explain takes the paths of files in memory out of a message.
func (f files) explain(err error) error {
	if err == nil || len(f.paths) == 0 || !storage.IsHeld(f.paths[0]) || !strings.Contains(err.Error(), filepath.Dir(f.paths[0])) {
		return err
	}
	return usage.Errorf("%s", strings.ReplaceAll(err.Error(), f.paths[0], "the "+dataName))
}

// textsOf gives a language model's inputs. A file is one text, and so are bytes, unless they are JSON like {"text": "…"}.
func textsOf(ctx context.Context, in Inputs) (texts []string, _ error) {
	for _, path := range in.Paths {
		if err := storage.View(ctx, path, func(r *io.SectionReader) error {
			text, err := io.ReadAll(r)
			texts = append(texts, string(text))
			return err
		}); err != nil {
			return nil, fmt.Errorf("%w; to give the text itself, add --text", err)
		}
	}
	if len(in.Data) > 0 {
		row := struct{ Text string }{string(in.Data)}
		if jsonrows.Sniff(in.Data) {
			if row.Text = ""; json.Unmarshal(in.Data, &row) != nil || row.Text == "" {
				return nil, errors.New(`a language model takes plain text, or JSON such as {"text": "Once upon a"}`)
			}
		}
		texts = append(texts, row.Text)
	}
	return append(texts, in.Texts...), nil
}

// rowsOf writes texts as JSON rows. A language model gets as many of the last tokens of each as it can read.
func (m *member) rowsOf(texts []string) ([]byte, error) {
	rows := make([]map[string]any, len(texts))
	for i, text := range texts {
		switch column := m.intake.TextColumn(); {
		case column != "":
			rows[i] = map[string]any{column: text}
		case !m.intake.ContinuesText():
			return nil, fmt.Errorf("the model reads %s, and not text alone; give it files", strings.Join(m.intake.Fields(), " and "))
		default:
			ids, err := m.tokenizers[0].Encode(nil, text)
			if len(ids) == 0 || err != nil {
				return nil, fmt.Errorf("%.40q: %w", text, cmp.Or(err, errors.New("it has no tokens")))
			}
			rows[i] = map[string]any{m.intake.Fields()[0]: ids[max(len(ids)-m.inputs[0].Type().Shape.Size(), 0):]}
		}
	}
	return json.Marshal(rows)
}
