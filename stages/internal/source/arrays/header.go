package arrays

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/pipe/pipe/internal/format/idx"
	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// maxDeflateRatio is the most that deflate can shrink its input by.
const maxDeflateRatio = 1032

// openArray reads an array's header, and tells the format from the file's content. The name is a path, or path#key.
func openArray(ctx context.Context, name string) (*array, error) {
	a, key := &array{name: name, path: name}, ""
	if i := strings.LastIndexByte(name, '#'); i >= 0 {
		if _, err := storage.Stat(ctx, name); err != nil {
			a.path, key = name[:i], name[i+1:]
		}
	}
	switch info, err := storage.Stat(ctx, a.path); {
	case errors.Is(err, fs.ErrNotExist) && !storage.IsRemote(a.path):
		return nil, fmt.Errorf("the file %s does not exist", a.path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file; arrays needs one file for each field", a.path)
	default:
		a.content = extent{size: info.Size(), unpacked: info.Size()}
	}
	file, err := storage.Open(ctx, a.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err = a.readHeaders(file, key); err == nil {
		err = a.check()
	}
	if err != nil {
		return nil, file.Explain(fmt.Errorf("%s: %w", name, err))
	}
	return a, nil
}

// extent is a byte range of a file, which may be compressed.
type extent struct {
	start, size int64
	unpacked    int64                              // its size once unpacked, or a bound on that
	unpack      func(io.Reader) (io.Reader, error) // nil if it is stored as it is
}

func (e extent) open(file io.ReaderAt) (io.Reader, error) {
	section := io.NewSectionReader(file, e.start, e.size)
	if e.unpack == nil {
		return section, nil
	}
	return e.unpack(section)
}

func gunzip(r io.Reader) (io.Reader, error)  { return gzip.NewReader(r) }
func inflate(r io.Reader) (io.Reader, error) { return flate.NewReader(r), nil }

func isZip(start []byte) bool { return bytes.HasPrefix(start, []byte("PK")) }

// readHeaders looks through a gzip or zip wrapper, if there is one, to the array's own header.
func (a *array) readHeaders(file io.ReaderAt, key string) error {
	start := make([]byte, 16)
	n, _ := file.ReadAt(start, 0) // A file too short to sniff is refused below.
	switch start = start[:n]; {
	case safetensors.Sniff(start): // This comes first, because the file starts with a length that can look like gzip or zip.
	case source.IsGzip(start):
		a.content.unpack, a.content.unpacked = gunzip, a.content.size*maxDeflateRatio
	case isZip(start):
		if err := a.enterZip(file, key); err != nil {
			return err
		}
		key = ""
	}
	content, err := a.content.open(file)
	if err != nil {
		return source.ExplainEOF(err)
	}
	return a.readHeader(bufio.NewReader(content), key)
}

// enterZip restricts the content to one array of a .npz file.
func (a *array) enterZip(file io.ReaderAt, key string) error {
	archive, err := zip.NewReader(file, a.content.size)
	if err != nil {
		return fmt.Errorf("the .npz file is damaged or cut off: %w", err)
	}
	keys := make([]string, len(archive.File))
	for i, entry := range archive.File {
		keys[i] = strings.TrimSuffix(entry.Name, ".npy")
	}
	i, err := chooseKey(strings.TrimSuffix(key, ".npy"), keys)
	if err != nil {
		return err
	}
	entry := archive.File[i]
	start, err := entry.DataOffset()
	if err != nil || start > a.content.size || entry.CompressedSize64 > uint64(a.content.size-start) {
		return errors.New("the .npz file is damaged or cut off")
	}
	size := int64(entry.CompressedSize64)
	a.content, a.checksum = extent{start: start, size: size, unpacked: size}, &entry.CRC32
	switch entry.Method {
	case zip.Store:
	case zip.Deflate:
		a.content.unpack = inflate
		a.content.unpacked = min(int64(min(entry.UncompressedSize64, math.MaxInt64)), size*maxDeflateRatio)
	default:
		return fmt.Errorf("zip compression method %d is not supported; save it with np.savez", entry.Method)
	}
	return nil
}

func (a *array) readHeader(r *bufio.Reader, key string) error {
	start, _ := r.Peek(16) // A file too short to sniff is refused below.
	switch {
	case safetensors.Sniff(start):
		return a.readSafetensors(r, key)
	case key != "":
		return errors.New("only .npz and safetensors files hold arrays by key, and this is neither; remove the #key")
	case bytes.HasPrefix(start, []byte(npy.Magic)):
		h, err := npy.ReadHeader(r)
		a.typ, a.bigEndian, a.fortran, a.offset = h.Type, h.BigEndian, h.Fortran, a.content.start+int64(h.Size)
		return err
	case idx.Sniff(start):
		h, err := idx.ReadHeader(r)
		a.typ, a.bigEndian, a.offset = h.Type, true, a.content.start+int64(h.Size)
		return err
	case isZip(start):
		return errors.New("this is an archive inside another; unpack the outer one")
	}
	return errors.New("its content is not .npy, .npz, safetensors or IDX")
}

func (a *array) readSafetensors(r io.Reader, key string) error {
	h, err := safetensors.ReadHeader(r, a.content.unpacked)
	if err != nil {
		return err
	}
	keys := h.Names()
	i, err := chooseKey(key, keys)
	if err != nil {
		return err
	}
	a.typ, a.offset, err = h.Locate(keys[i])
	a.offset += a.content.start
	return err
}

// chooseKey finds key, which may be left out where a file holds a single array.
func chooseKey(key string, keys []string) (int, error) {
	switch i := slices.Index(keys, key); {
	case i >= 0:
		return i, nil
	case key != "":
		return 0, fmt.Errorf("there is no array %q%s", key, schema.Suggest(key, keys))
	case len(keys) != 1:
		return 0, fmt.Errorf("it holds %d arrays, so add #key to the path%s", len(keys), schema.Suggest("", keys))
	}
	return 0, nil
}

// check compares the header with the size of the file and with the limits.
func (a *array) check() error {
	switch {
	case len(a.typ.Shape) == 0:
		return errors.New("it holds a single number, but its first axis must be the sample")
	case a.typ.Shape.Size() == 0:
		return fmt.Errorf("the array is empty: its shape is %v", a.typ.Shape)
	case a.offset-a.content.start+int64(a.typ.Bytes()) > a.content.unpacked:
		return fmt.Errorf("the file is cut off: it is too short for %v", a.typ)
	case !a.onDemand() && a.typ.Bytes() > maxLoadedBytes:
		return fmt.Errorf("a compressed or Fortran-ordered array is held in memory, and %v is over the limit of %v; "+
			"save it uncompressed and in C order", schema.Bytes(a.typ.Bytes()), schema.Bytes(maxLoadedBytes))
	case !a.onDemand():
		if err := sample.CheckMemory(1, a.typ.Bytes()); err != nil {
			return fmt.Errorf("%w; save it uncompressed and in C order, and it is read on demand", err)
		}
	}
	return source.CheckSampleSize(a.row())
}
