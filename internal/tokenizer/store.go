package tokenizer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pipe/pipe/internal/storage"
)

// Named is a tokenizer with what a spec calls it: bytes, characters, or a location.
type Named struct {
	Name string
	*Tokenizer
}

const (
	originFileName = "origin.json"
	originVersion  = 1
)

// origin says what a stored tokenizer stands for. For bytes and characters, it is all that is stored.
type origin struct {
	Version    int    `json:"version"`
	Name       string `json:"name"`
	Bytes      bool   `json:"bytes,omitempty"`
	Characters string `json:"characters,omitempty"`
}

// FolderName names the folder, inside a run's, of the run's tokenizer with this index.
func FolderName(index int) string {
	if index == 0 {
		return "tokenizer"
	}
	return fmt.Sprint("tokenizer-", index+1)
}

// Store copies tokenizers into a run's folder. Each gets a folder that Load can read.
func Store(ctx context.Context, run string, all []Named) error {
	for i, t := range all {
		write := func(name string, data []byte) error {
			return storage.Write(ctx, filepath.Join(run, FolderName(i), name), func(w io.Writer) error {
				_, err := w.Write(data)
				return err
			})
		}
		files := t.files()
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if err := write(name, files[name]); err != nil {
				return err
			}
		}
		// This file goes last, since it marks the copy as whole. Strings and numbers cannot fail to marshal.
		note, _ := json.Marshal(origin{Version: originVersion, Name: t.Name, Bytes: t.IsBytes(), Characters: t.Characters()})
		if err := write(originFileName, note); err != nil {
			return err
		}
	}
	return nil
}

// Stored reads the tokenizers that a run's folder keeps, the training set's first. A run without text has none.
func Stored(ctx context.Context, run string) (all []Named, _ error) {
	for {
		folder := filepath.Join(run, FolderName(len(all)))
		if _, err := storage.Stat(ctx, filepath.Join(folder, originFileName)); err != nil {
			return all, ctx.Err()
		}
		t, err := loadStored(ctx, folder)
		if err != nil {
			return nil, fmt.Errorf("the run's copy of its tokenizer cannot be read: %w", err)
		}
		all = append(all, t)
	}
}

func loadStored(ctx context.Context, folder string) (t Named, _ error) {
	path := storage.Join(folder, originFileName)
	data, err := readFile(ctx, path)
	if err != nil {
		return t, err
	}
	var o origin
	switch err = json.Unmarshal(data, &o); {
	case err != nil:
	case o.Version > originVersion:
		err = errors.New("a newer release of pipe wrote it; use that one")
	case o.Bytes:
		t.Tokenizer = Bytes()
	case o.Characters != "":
		t.Tokenizer, err = Characters(o.Characters)
	default:
		t.Tokenizer, err = loadFolder(ctx, folder)
	}
	if t.Name = o.Name; err != nil && !errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return t, err
}

// files gives, by name, the files of a folder from which Load reads the same tokenizer. It is nil for Bytes and Characters.
func (t *Tokenizer) files() map[string][]byte {
	if t.file == nil {
		return nil
	}
	var s specials
	if id, ok := t.Pad(); ok {
		s.PadID = id
	}
	if t.endOfText != nil {
		s.EndOfTextID = t.endOfText
	}
	ids, _ := json.Marshal(s) // Numbers cannot fail.
	return map[string][]byte{fileName: t.file, idsFileName: ids}
}
