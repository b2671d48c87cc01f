package text

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tokenizer"
)

// A corpus of up to smallBytes is tokenized as the spec is checked. Of a larger one, only the first probeTokens are.
const (
	smallBytes  = 4 << 20
	probeTokens = 1 << 17
)

// cacheVersion changes with the layout of a cache file, and with the ids that any tokenizer gives.
// The file holds the packed tokens, and then their count as 8 bytes, by which one that was cut off is told.
const cacheVersion = 1

// corpus is the joined tokens of some files. The datasets of a spec that read the same files share it.
type corpus struct {
	files     []file
	tokenizer *tokenizer.Tokenizer

	start  packed      // the first tokens, or all those of a small corpus
	tokens io.ReaderAt // all of them, packed; nil until a large corpus has been prepared
	count  int64
}

func (c *corpus) equal(other *corpus) bool {
	return c.tokenizer == other.tokenizer && slices.Equal(c.files, other.files)
}

var errEnough = errors.New("there are enough tokens")

// open tokenizes a small corpus, or the start of a large one.
func (c *corpus) open(ctx context.Context) error {
	var size int64
	for _, f := range c.files {
		size += f.size
	}
	most := int64(4 * smallBytes) // A gzipped file may hold far more than its size tells.
	if size > smallBytes {
		most = probeTokens
	}
	c.start.width = widthOf(c.tokenizer)
	err := tokenize(ctx, c.files, c.tokenizer, func(tokens []byte) error {
		if c.start.data = append(c.start.data, tokens...); c.start.len() > most {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	c.tokens, c.count = bytes.NewReader(c.start.data), c.start.len()
	return err
}

// prepare opens the corpus's file in the cache, and first writes it if no process has.
func (c *corpus) prepare(ctx context.Context) error {
	if c.tokens != nil {
		return nil
	}
	file, err := storage.Derived(ctx, c.cacheName(), func(w io.Writer) error { return c.write(ctx, w) })
	if err != nil {
		return err
	}
	contents, err := file.Contents()
	if err == nil {
		err = c.use(contents)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w; remove it, and the text will be tokenized again", file.Name(), err), file.Close())
	}
	return nil // The file stays open for as long as the corpus is referred to, so the cache cannot take it away.
}

func (c *corpus) cacheName() string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%x\n", c.tokenizer.Digest())
	for _, f := range c.files {
		fmt.Fprintf(sum, "%q %d %s\n", f.path, f.size, f.version)
	}
	return fmt.Sprintf("tokens-v%d-%x", cacheVersion, sum.Sum(nil)[:16])
}

func (c *corpus) write(ctx context.Context, w io.Writer) error {
	size := 0
	err := tokenize(ctx, c.files, c.tokenizer, func(tokens []byte) error {
		size += len(tokens)
		_, err := w.Write(tokens)
		return err
	})
	if err != nil {
		return err
	}
	// Tokens of another text must not be kept under this one's name.
	for _, f := range c.files {
		if info, err := storage.Stat(ctx, f.path); err != nil || f != (file{f.path, info.Size(), storage.Version(info)}) {
			return fmt.Errorf("%s changed while it was being read; run again once it is complete", f.path)
		}
	}
	return binary.Write(w, binary.LittleEndian, int64(size/c.start.width))
}

func (c *corpus) use(contents *io.SectionReader) error {
	end := contents.Size() - 8
	var count int64
	if end < 0 || binary.Read(io.NewSectionReader(contents, end, 8), binary.LittleEndian, &count) != nil || count*int64(c.start.width) != end {
		return errors.New("this file of the cache is damaged")
	}
	c.tokens, c.count = contents, count
	return nil
}
