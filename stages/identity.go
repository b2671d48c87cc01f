package stages

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/source"
)

// Identity tells whether a source still has the same samples in the same order. It depends neither on where the files
// are nor on their times. It can be stored as JSON, and what does not apply to a source is left empty.
type Identity struct {
	Samples int    `json:"samples,omitempty"`
	Bytes   int64  `json:"bytes,omitempty"`   // of the files, if they can only be read in order
	Names   string `json:"names,omitempty"`   // a hash of every sample's name
	Values  string `json:"values,omitempty"`  // a hash of some samples, evenly spread
	Decoder string `json:"decoder,omitempty"` // of JPEG images, on which Values depends
}

// Identity hashes as many samples as fit in identityBytes, within these bounds. Stored hashes depend on all three.
const (
	identityBytes                      = 4 << 20
	fewestIdentifying, mostIdentifying = 8, 2048
)

// Identity reads a few of the source's samples.
func (d *Dataset) Identity(ctx context.Context) (Identity, error) {
	if err := d.prepare(ctx); err != nil {
		return Identity{}, err
	}
	if d.combination != nil {
		return d.joinIdentities(ctx)
	}
	id := Identity{Samples: max(d.info.Len, 0), Decoder: d.info.Decoder}
	if len(d.info.Paths) == 0 || d.generated() {
		return id, nil
	}
	among := id.Samples
	if _, streamed := d.plan.Source.(source.Stream); streamed {
		id.Bytes, among = totalBytes(ctx, d.info.Paths), d.identifyingSamples()
	} else if namer, ok := d.plan.Source.(source.Namer); ok {
		sum := sha256.New()
		for i := range id.Samples {
			_, _ = io.WriteString(sum, namer.Name(i)+"\x00") // A hash cannot fail.
		}
		id.Names = hex.EncodeToString(sum.Sum(nil)[:16])
	}

	var mu sync.Mutex
	hashes := map[int][]byte{}
	err := d.plan.Plain().Inspect(ctx, spreadEvenly(among, d.identifyingSamples()), Options{}, func(s flow.Inspected) {
		sum := sha256.New()
		for _, value := range s.In {
			sum.Write(value.Data)
		}
		mu.Lock()
		defer mu.Unlock()
		hashes[s.Index] = sum.Sum(nil)
	})
	sum := sha256.New()
	for _, index := range slices.Sorted(maps.Keys(hashes)) {
		sum.Write(hashes[index])
	}
	id.Values = hex.EncodeToString(sum.Sum(nil)[:16])
	return id, err
}

func (d *Dataset) joinIdentities(ctx context.Context) (Identity, error) {
	id, names, values := Identity{Decoder: d.info.Decoder}, sha256.New(), sha256.New()
	for _, part := range d.parts() {
		own, err := part.Identity(ctx)
		if err != nil {
			return Identity{}, err
		}
		id.Samples, id.Bytes = id.Samples+own.Samples, id.Bytes+own.Bytes
		fmt.Fprintln(names, own.Samples, own.Names)
		fmt.Fprintln(values, own.Values)
	}
	id.Names, id.Values = hex.EncodeToString(names.Sum(nil)[:16]), hex.EncodeToString(values.Sum(nil)[:16])
	return id, nil
}

func (d *Dataset) identifyingSamples() int {
	bytes := 1
	for _, f := range d.info.Fields {
		if !f.Type.Shape.Known() {
			return fewestIdentifying
		}
		bytes += f.Type.Bytes()
	}
	return min(max(identityBytes/bytes, fewestIdentifying), mostIdentifying)
}

// totalBytes ignores errors, because the source reports what it cannot read.
func totalBytes(ctx context.Context, locations []string) (total int64) {
	for _, location := range locations {
		found, _ := storage.Find(ctx, location)
		for i := range found.Files {
			if info, err := storage.Stat(ctx, found.Path(i)); err == nil {
				total += info.Size()
			}
		}
	}
	return total
}

// Change says how the source differs from what it was, or gives "" if it seems the same.
func (id Identity) Change(earlier Identity) string {
	switch {
	case id.Samples != earlier.Samples && id.Samples > 0 && earlier.Samples > 0:
		return fmt.Sprintf("its source had %d samples, and now has %d", earlier.Samples, id.Samples)
	case id.Bytes != earlier.Bytes:
		return fmt.Sprintf("its files had %d bytes, and now have %d", earlier.Bytes, id.Bytes)
	case id.Names != earlier.Names:
		return "its samples have other names, or another order"
	case id.Values != earlier.Values && id.Decoder == earlier.Decoder:
		return "its samples hold other values, or are in another order"
	}
	return ""
}
