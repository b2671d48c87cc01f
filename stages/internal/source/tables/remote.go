package tables

import (
	"context"
	"io"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// maxIndexedShards is the size up to which remote shards are downloaded before the first sample, if a shuffle wants that.
var maxIndexedShards int64 = 256 << 20

// bytesAhead is how much of the later files a reader of all of them downloads early.
const bytesAhead = 64 << 20

const maxProbedImages = 256

// interleaving says how a stream's files are read once a shuffle follows.
type interleaving int

const (
	counted   interleaving = iota
	uncounted              // counting their records would mean downloading them all
	never                  // the order must be that of a local copy, which has an index
)

func (f *tableFile) isRemote() bool { return storage.IsRemote(f.path) }

// chooseRemoteAccess streams remote shards where it can, since an index needs all of every file.
func (s *tableSource) chooseRemoteAccess(env source.Env, shards bool) {
	remote, size := slices.ContainsFunc(s.files, (*tableFile).isRemote), int64(0)
	for _, f := range s.files {
		size += f.size
	}
	switch {
	case !remote || !shards || env.NeedsNumbers || s.info.Kept != nil || s.info.Len != source.Unknown:
	case size > maxIndexedShards && len(s.files) > 1:
		s.streamed, s.interleaving = true, uncounted
	case !s.streamed && !env.ShufflesAll:
		s.streamed, s.interleaving = true, never
	}
	s.info.Remote = !s.streamed && (remote || slices.ContainsFunc(s.fields, func(f *tableField) bool { return f.remoteImages.Load() }))
}

// warmEnds fetches the start of each remote file, and if need be its end, many at once.
func (s *tableSource) warmEnds(ctx context.Context, footer bool) {
	storage.Warm(len(s.files), func(i int) string { return s.files[i].path }, func(i int) error {
		return s.files[i].view(ctx, func(data *io.SectionReader) (err error) {
			if start := firstBytes(data); footer && len(start) > 0 {
				_, err = data.ReadAt(start[:1], data.Size()-1)
			}
			return err
		})
	})
}

// remoteImage gives the URL of the image that a field's cell names, or "".
func (f *tableField) remoteImage(row *table.Row, file *tableFile) string {
	if f.decode != asImage {
		return ""
	}
	cell, err := f.singleCell(row)
	if err != nil || f.holdsImage(cell) {
		return ""
	}
	if path, err := f.imagePath(cell, file.path); err == nil && storage.IsRemote(path) {
		return path
	}
	return ""
}

// warmImages gives the records that a field's type is inferred from. If they name remote images, it gives only the first few,
// and fetches their headers, many at once.
func (s *tableSource) warmImages(ctx context.Context, f *tableField, records []record) []record {
	if f.decode != asImage {
		return records
	}
	few := records[:min(len(records), maxProbedImages)]
	var row table.Row
	var paths []string
	for _, rec := range few {
		if s.parse(rec, &row) == nil {
			paths = append(paths, f.remoteImage(&row, s.files[rec.file]))
		}
	}
	if !slices.ContainsFunc(paths, storage.IsRemote) {
		return records
	}
	storage.Warm(len(paths), func(i int) string { return paths[i] }, func(i int) error { return touch(ctx, paths[i]) })
	return few
}

func touch(ctx context.Context, path string) error {
	return storage.View(ctx, path, func(data *io.SectionReader) error {
		_, err := data.ReadAt(make([]byte, 1), 0)
		return err
	})
}

// awaitImage waits for a remote image apart from decoding it, so that the tuner can tell the two apart.
func (r *rowReader) awaitImage(f *tableField, file *tableFile, into *sample.Sample) {
	if !f.remoteImages.Load() {
		return
	}
	if path := f.remoteImage(&r.row, file); path != "" {
		defer into.NoteRead(time.Now(), 0)
		_ = touch(r.ctx, path) // Decoding it reports any error.
	}
}

// Fetch downloads a record, and then the images that it names.
func (s *tableSource) Fetch(ctx context.Context, p *storage.Prefetcher, index int, wanted []bool) {
	if s.index == nil {
		return
	}
	found := s.index.find(index)
	file := s.files[found.file]
	if file.unpack == nil {
		p.Add(file.path, found.span.Start, int64(found.span.Size))
	}
	for i, f := range s.fields {
		if f.remoteImages.Load() && (wanted == nil || wanted[i]) {
			p.Go(func() {
				r, row := indexReader{ctx: ctx, source: s, index: s.index}, new(table.Row)
				defer r.Close()
				if rec, err := r.record(index); err == nil && s.parse(rec, row) == nil {
					p.Add(f.remoteImage(row, file), 0, math.MaxInt64)
				}
			})
		}
	}
}

// filesAhead downloads the files after the one that is being read.
type filesAhead struct {
	prefetcher *storage.Prefetcher
	files      []*tableFile
	next       int // the first that has not been asked for
}

func fetchInOrder(ctx context.Context, files []*tableFile) *filesAhead {
	return &filesAhead{prefetcher: storage.NewPrefetcher(ctx), files: files}
}

// reach notes that a file is about to be read.
func (a *filesAhead) reach(file int) {
	for i, ahead := file, int64(0); i < len(a.files) && ahead < bytesAhead && i <= file+min(a.prefetcher.Room(), 256); i++ {
		if f := a.files[i]; i >= a.next && f.rows == source.Unknown { // Of a file with columns, only some parts are read.
			a.prefetcher.Add(f.path, 0, f.size)
		}
		ahead, a.next = ahead+a.files[i].size, max(a.next, i+1)
	}
}

func (a *filesAhead) close() { a.prefetcher.Close() }

// readAllRecords is readRecords for a caller that is likely to read to the end.
func readAllRecords(ctx context.Context, files []*tableFile) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		ahead, current := fetchInOrder(ctx, files), 0
		defer ahead.close()
		ahead.reach(0)
		for rec, err := range readRecords(ctx, files) {
			if rec.file > current {
				current = rec.file
				ahead.reach(current)
			}
			if !yield(rec, err) {
				return
			}
		}
	}
}
