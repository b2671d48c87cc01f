package text

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// A file is read in pieces of about pieceBytes. One grows if the tokenizer cannot cut it, up to maxPieceBytes.
const (
	pieceBytes    = 256 << 10
	maxPieceBytes = 32 << 20
)

// file is one of a corpus, as it was when it was found.
type file struct {
	path    string
	size    int64
	version string
}

// findFiles lists the files that each location stands for, in natural order.
func findFiles(ctx context.Context, locations []string) (files []file, _ error) {
	for _, location := range locations {
		found, err := storage.Find(ctx, location)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !storage.IsRemote(location):
			return nil, fmt.Errorf("the file %s does not exist", location)
		case err != nil:
			return nil, err
		case len(found.Files) == 0:
			return nil, fmt.Errorf("%s matches no files", location)
		}
		for i := range found.Files {
			info, err := storage.Stat(ctx, found.Path(i))
			if err != nil {
				return nil, err
			}
			files = append(files, file{found.Path(i), info.Size(), storage.Version(info)})
		}
	}
	return files, nil
}

// piece is a stretch of a file that can be tokenized by itself.
type piece struct {
	path string
	line int // of its start
	text string
}

// explain adds the file and the line to a fault in the piece's text.
func (p piece) explain(err error) error {
	if fault, ok := errors.AsType[*tokenizer.TextError](err); ok {
		return fmt.Errorf("%s, line %d: %w", p.path, p.line+strings.Count(p.text[:fault.Offset], "\n"), source.ExplainText(fault))
	}
	return err
}

// eachPiece reads the file through. lastCut is that of a tokenizer.
func (f file) eachPiece(ctx context.Context, lastCut func([]byte) int, visit func(piece) error) error {
	return storage.View(ctx, f.path, func(contents *io.SectionReader) error {
		text, err := unpack(storage.WithContext(ctx, contents))
		pending := make([]byte, 0, min(f.size+1, pieceBytes))
		for line, ended := 1, false; err == nil; {
			if pending, ended, err = fill(pending, text); err != nil {
				break
			}
			cut := len(pending)
			if !ended {
				cut = lastCut(pending)
			}
			if cut > 0 {
				if err := visit(piece{f.path, line, string(pending[:cut])}); err != nil {
					return err
				}
			}
			if ended {
				return nil
			}
			line += bytes.Count(pending[:cut], []byte("\n"))
			if pending = pending[:copy(pending, pending[cut:])]; len(pending) >= maxPieceBytes {
				return fmt.Errorf("%s, line %d: the tokenizer finds no end of a word in %v of text; cut the file into smaller ones", f.path, line, schema.Bytes(maxPieceBytes))
			}
			pending = slices.Grow(pending, max(len(pending), pieceBytes/2))
		}
		return fmt.Errorf("%s: %w", f.path, source.ExplainEOF(err))
	})
}

func unpack(contents io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(contents)
	if start, _ := buffered.Peek(2); source.IsGzip(start) { // Reading the file reports any fault.
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

// fill reads until the buffer is full or the text ends. Unlike io.ReadFull, it can tell that from a gzip file that is cut off.
func fill(buffer []byte, text io.Reader) (_ []byte, ended bool, _ error) {
	for len(buffer) < cap(buffer) {
		n, err := text.Read(buffer[len(buffer):cap(buffer)])
		if buffer = buffer[:len(buffer)+n]; err == io.EOF {
			return buffer, true, nil
		} else if err != nil {
			return buffer, false, err
		}
	}
	return buffer, false, nil
}

func collectCharacters(ctx context.Context, files []file, set *tokenizer.CharacterSet) error {
	for _, f := range files {
		if err := f.eachPiece(ctx, tokenizer.LastCharacter, func(p piece) error { return p.explain(set.Add(p.text)) }); err != nil {
			return err
		}
	}
	return nil
}
