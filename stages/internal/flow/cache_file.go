package flow

import (
	"context"
	"fmt"
	"sync"

	"github.com/pipe/pipe/stages/internal/cachefile"
	"github.com/pipe/pipe/stages/internal/sample"
)

// CacheFile is Cache for a file. Before its first element it writes the whole pass, unless the file has the right fingerprint.
func (p *Plan) CacheFile(path string, fingerprint func(context.Context) cachefile.Fingerprint) {
	p.Materialize()
	file := &cacheFile{path: path, fingerprint: fingerprint, fields: p.pending.chain.Out, batched: p.batchSize > 0}
	rounds := p.rounds
	p.pending.origin = file
	p.add("cache: kept in "+path, func(r *run, in stream) stream {
		if r.measuring && rounds != 1 {
			return in
		}
		return &fileReplay{replay: replay{stream: in, cache: &file.cache, rounds: rounds}, run: r, file: file}
	})
}

// cacheFile is the origin of samples after a CacheFile.
type cacheFile struct {
	path        string
	fingerprint func(context.Context) cachefile.Fingerprint
	fields      []sample.Field
	batched     bool

	mu    sync.Mutex
	cache cache // complete, or empty
}

// fileReplay is a replay that reads the table of its file, or writes the file, before the first element.
type fileReplay struct {
	replay
	run   *run
	file  *cacheFile
	ready bool
}

func (f *fileReplay) read(dst []element) (int, error) {
	if !f.ready {
		if err := f.file.list(f.run, f.stream); err != nil {
			return 0, err
		}
		f.ready = true
	}
	return f.replay.read(dst)
}

// list fills the cache from the file's table.
func (c *cacheFile) list(r *run, in stream) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cache.complete {
		return nil
	}
	fingerprint := c.fingerprint(r.ctx)
	table, current := cachefile.ReadTable(r.ctx, c.path, fingerprint)
	if !current {
		r.logger.Info("writing the cache", "dataset", r.plan.Name, "path", c.path)
		if table, err = c.write(r, in, fingerprint); err != nil {
			return err
		}
	}
	entries, first := make([]entry, len(table)), 0
	for i := range table {
		entries[i].index, entries[i].pass, entries[i].stored = int(table[i].Index), int(table[i].Pass), &table[i]
		if i+1 == len(table) || table[i+1].Element != table[i].Element {
			c.cache.elements, first = append(c.cache.elements, entries[first:i+1]), i+1
		}
	}
	c.cache.batched, c.cache.complete = c.batched, true
	return nil
}

func (c *cacheFile) write(r *run, in stream, fingerprint cachefile.Fingerprint) ([]cachefile.Entry, error) {
	w, err := cachefile.Create(r.ctx, c.path, fingerprint)
	if err != nil {
		return nil, r.plan.cacheError(err)
	}
	defer w.Close()
	in.start(0)
	elements := make([]element, 32)
	for position := 0; ; {
		n, err := in.read(elements)
		if endOfPass(err) {
			table, err := w.Commit()
			return table, r.plan.cacheError(err)
		} else if err != nil {
			return nil, err
		}
		for i := range n {
			for _, s := range samples(elements, i) {
				if err := w.Add(position+i, s.index, s.pass, s.payload.fields); err != nil {
					return nil, r.plan.cacheError(err)
				}
			}
		}
		releaseAll(elements[:n])
		position += n
	}
}

func (p *Plan) cacheError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("data.%s: cache: %w", p.Name, err)
}

func (*cacheFile) String() string { return "cache file" }

func (c *cacheFile) open(r *run) (loader, error) {
	return &fileLoader{ctx: r.ctx, file: c, plan: r.plan}, nil
}

type fileLoader struct {
	ctx    context.Context
	file   *cacheFile
	plan   *Plan
	reader *cachefile.Reader
}

func (l *fileLoader) load(e element, into *sample.Sample) (err error) {
	if e.entry == nil { // A measuring run has bypassed the file.
		return materialized{}.load(e, into)
	}
	if l.reader == nil {
		if l.reader, err = cachefile.Open(l.ctx, l.file.path, l.file.fields); err != nil {
			return l.plan.cacheError(err)
		}
	}
	return l.plan.cacheError(l.reader.Read(e.entry.stored, into))
}

func (l *fileLoader) close() error {
	if l.reader == nil {
		return nil
	}
	return l.reader.Close()
}
