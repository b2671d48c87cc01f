package tokenizer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/storage"
)

const (
	fileName     = "tokenizer.json"
	idsFileName  = "generation_config.json"
	maxFileBytes = 256 << 20
)

// specialFiles may name the pad and end-of-text tokens. The first that names a pad token decides it.
var specialFiles = []string{"tokenizer_config.json", "special_tokens_map.json", idsFileName, "config.json"}

// Load reads a file whose name ends in .json, or else a folder: a model's, which has a tokenizer.json, or one that Store
// wrote. The other files of a folder tell it the pad and end-of-text tokens.
func Load(ctx context.Context, location string) (*Tokenizer, error) {
	if strings.EqualFold(filepath.Ext(storage.Base(location)), ".json") {
		t, _, err := loadFile(ctx, location)
		return t, err
	}
	if info, err := storage.Stat(ctx, location); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a tokenizer.json; %s", location, howToConvert)
	} else if errors.Is(err, fs.ErrNotExist) && !storage.IsRemote(location) { // A web server need not show its folders.
		return nil, fmt.Errorf("%s does not exist; a tokenizer is bytes, characters, a tokenizer.json, a model's folder or hf://OWNER/NAME", location)
	}
	t, err := loadFolder(ctx, location)
	if !errors.Is(err, fs.ErrNotExist) {
		return t, err
	}
	if stored, err := loadStored(ctx, location); !errors.Is(err, fs.ErrNotExist) {
		return stored.Tokenizer, err
	}
	if storage.IsRemote(location) {
		return nil, fmt.Errorf("%w; if it has a tokenizer in another form, %s", err, howToConvert)
	}
	return nil, fmt.Errorf("%s has no tokenizer.json; %s", location, howToConvert)
}

const howToConvert = "transformers writes one from other formats, with AutoTokenizer.from_pretrained(…).save_pretrained(…)"

func loadFile(ctx context.Context, path string) (*Tokenizer, vocabulary, error) {
	data, err := readFile(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	t, v, err := parse(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, v, nil
}

func loadFolder(ctx context.Context, folder string) (*Tokenizer, error) {
	t, v, err := loadFile(ctx, storage.Join(folder, fileName))
	if err != nil {
		return nil, err
	}
	for _, name := range specialFiles {
		if err := t.readSpecials(ctx, storage.Join(folder, name), v); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func readFile(ctx context.Context, path string) (data []byte, err error) {
	err = storage.View(ctx, path, func(contents *io.SectionReader) error {
		if contents.Size() > maxFileBytes {
			return fmt.Errorf("%s has %d bytes, too many for a tokenizer's file", path, contents.Size())
		}
		data = make([]byte, contents.Size())
		_, err := io.ReadFull(contents, data)
		return err
	})
	return data, err
}

// specials is what one of the specialFiles says. A token is a string or has a "content", and an id may be a list.
type specials struct {
	Pad         any `json:"pad_token,omitempty"`
	EndOfText   any `json:"eos_token,omitempty"`
	PadID       any `json:"pad_token_id,omitempty"`
	EndOfTextID any `json:"eos_token_id,omitempty"`
}

func (t *Tokenizer) readSpecials(ctx context.Context, path string, v vocabulary) error {
	data, err := readFile(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var s specials
	if err := json.Unmarshal(data, &s); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if ids := t.idsOf([]any{s.Pad, s.PadID}, v); t.pad == nil && ids != nil {
		t.pad = ids[:1]
	}
	for _, id := range t.idsOf([]any{s.EndOfText, s.EndOfTextID}, v) {
		if !slices.Contains(t.endOfText, id) {
			t.endOfText = append(t.endOfText, id)
		}
	}
	return nil
}

// idsOf leaves out what is not in the vocabulary, such as the -1 by which some files mean none.
func (t *Tokenizer) idsOf(value any, v vocabulary) (ids []int32) {
	switch value := value.(type) {
	case float64:
		if 0 <= value && value < float64(t.size) {
			return []int32{int32(value)}
		}
	case string:
		if id, ok := v[value]; ok {
			return []int32{id}
		}
	case map[string]any:
		return t.idsOf(value["content"], v)
	case []any:
		for _, item := range value {
			ids = append(ids, t.idsOf(item, v)...)
		}
	}
	return ids
}
