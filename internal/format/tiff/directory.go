package tiff

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/format/raster"
)

// maxEntries limits the tags of one directory. Real ones have a few dozen.
const maxEntries = 4096

// HasSignature reports whether a file starts as a TIFF does.
func HasSignature(head []byte) bool {
	return len(head) >= 4 && slices.Contains([]string{"II*\x00", "MM\x00*", "II+\x00", "MM\x00+"}, string(head[:4]))
}

// container is a file whose header has been read.
type container struct {
	data      raster.File
	variant   variant
	bigEndian bool
	first     int // the offset of the first directory
}

func openContainer(f raster.File) (container, error) {
	c := container{data: f, variant: classic}
	header, err := c.read(0, min(maxHeaderSize, int(f.Size())))
	if err != nil {
		return c, err
	}
	if !HasSignature(header) {
		return c, errors.New("not a TIFF file")
	}
	if c.bigEndian = header[0] == 'M'; c.number(header[2:4]) == big.version {
		c.variant = big
	}
	if len(header) < 2*c.variant.offsetSize {
		return c, raster.ErrCutOff
	}
	c.first = c.number(header[c.variant.offsetSize:][:c.variant.offsetSize])
	return c, nil
}

// holds reports whether n bytes from an offset on lie within the file.
func (c container) holds(offset, n int) bool { return n <= int(c.data.Size())-offset }

func (c container) read(offset, n int) ([]byte, error) {
	if !c.holds(offset, n) {
		return nil, raster.ErrCutOff
	}
	data := make([]byte, n)
	if got, err := c.data.ReadAt(data, int64(offset)); got < n {
		if errors.Is(err, io.EOF) {
			err = raster.ErrCutOff
		}
		return nil, err
	}
	return data, nil
}

// number decodes an unsigned integer. It caps a value that exceeds any file's size,
// so that sums and small multiples cannot overflow.
func (c container) number(data []byte) int {
	var wide [8]byte
	copy(wide[:], data)
	if c.bigEndian {
		slices.Reverse(wide[:len(data)])
	}
	return int(min(binary.LittleEndian.Uint64(wide[:]), math.MaxInt64>>8))
}

// directory is the tags of one image. Its getters keep the first error in err, and then give their fallbacks.
type directory struct {
	file    container
	entries []byte
	next    int
	err     error
}

func (c container) directory(offset int) (*directory, error) {
	head, err := c.read(offset, c.variant.countSize)
	if err != nil {
		return nil, err
	}
	count := c.number(head)
	if count > maxEntries {
		return nil, damaged("a directory claims %d tags", count)
	}
	size := count * c.variant.entrySize()
	body, err := c.read(offset+c.variant.countSize, size+c.variant.offsetSize)
	if err != nil {
		return nil, err
	}
	return &directory{file: c, entries: body[:size], next: c.number(body[size:])}, nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the TIFF is damaged: "+format, args...)
}

func (d *directory) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// values gives the bytes of up to limit of a tag's values, and their type. A missing tag has none.
func (d *directory) values(tag, limit int) (data []byte, kind int) {
	for entry := range slices.Chunk(d.entries, d.file.variant.entrySize()) {
		if d.file.number(entry[:2]) != tag {
			continue
		}
		kind, count, field := d.file.number(entry[2:4]), d.file.number(entry[4:][:d.file.variant.offsetSize]), entry[4+d.file.variant.offsetSize:]
		if kind >= len(typeSizes) || typeSizes[kind] == 0 {
			d.fail(damaged("tag %d has the unknown type %d", tag, kind))
			break
		}
		size := min(count, limit) * typeSizes[kind]
		if count*typeSizes[kind] <= len(field) {
			return field[:size], kind
		}
		data, err := d.file.read(d.file.number(field), size)
		d.fail(err)
		return data, kind
	}
	return nil, typeShort
}

// ints gives up to limit of a tag's unsigned integers.
func (d *directory) ints(tag, limit int) []int {
	data, kind := d.values(tag, limit)
	values := make([]int, 0, len(data)/typeSizes[kind])
	for value := range slices.Chunk(data, typeSizes[kind]) {
		values = append(values, d.file.number(value))
	}
	return values
}

// int gives a tag's first value.
func (d *directory) int(tag, fallback int) int {
	if data, _ := d.values(tag, 1); len(data) > 0 {
		return d.file.number(data)
	}
	return fallback
}

// fractions gives a tag's rational numbers, if it has as many as the fallback.
func (d *directory) fractions(tag int, fallback ...float64) []float64 {
	data, kind := d.values(tag, len(fallback))
	if kind != typeRational || len(data) != len(fallback)*typeSizes[kind] {
		return fallback
	}
	var values []float64
	for pair := range slices.Chunk(data, typeSizes[kind]) {
		values = append(values, float64(d.file.number(pair[:4]))/float64(d.file.number(pair[4:])))
	}
	return values
}

// Orientation reads that tag from EXIF data, which has a TIFF's structure. It returns 0 if the data is damaged.
func Orientation(exif raster.File) raster.Orientation {
	c, err := openContainer(exif)
	if err != nil {
		return 0
	}
	d, err := c.directory(c.first)
	if err != nil {
		return 0
	}
	return raster.Orientation(d.int(tagOrientation, 0))
}
