package remote

import (
	"context"
	"fmt"
	"io"
	"math/bits"
	"os"
	"sync"

	"github.com/pipe/pipe/internal/storage/diskcache"
)

// blockSize is the unit in which objects are fetched and cached.
const blockSize = 1 << 20

// headSizes are the lengths of an object's start that can be fetched alone, so that a header does not cost a block.
var headSizes = []int64{8 << 10, 64 << 10, 256 << 10}

// extent is a range of an object's bytes: a block, or a head.
type extent struct{ start, end int64 }

func (e extent) size() int64 { return e.end - e.start }

func (o *Object) blockAt(offset int64) extent {
	start := offset - offset%blockSize
	return extent{start, min(start+blockSize, o.size)}
}

func (o *Object) key(e extent) diskcache.Key {
	return diskcache.KeyOf(fmt.Sprint(o.version, "\n", o.size, e.start, e.end))
}

// piece is an extent that is ready to be read, from the cache's file or from memory.
type piece struct {
	extent
	file   *os.File
	buffer *[]byte
}

// buffers holds memory for reuse, by the logarithm of its size.
var buffers [32]sync.Pool

func newPiece(e extent) *piece {
	class := bits.Len64(uint64(e.size() - 1))
	buffer, ok := buffers[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class+diskcache.Overhead))
	}
	return &piece{extent: e, buffer: buffer}
}

func (p *piece) data() []byte { return (*p.buffer)[:p.size()] }

func (p *piece) release() {
	switch {
	case p == nil:
	case p.file != nil:
		p.file.Close()
	default:
		buffers[bits.Len64(uint64(p.size()-1))].Put(p.buffer)
	}
}

// readAt fills dst, which must lie within the piece, from an offset in the object.
func (p *piece) readAt(dst []byte, offset int64) (err error) {
	if p.file == nil {
		copy(dst, p.data()[offset-p.start:])
	} else {
		_, err = p.file.ReadAt(dst, offset-p.start)
	}
	return err
}

// flight is a fetch that others can wait for.
type flight struct {
	done chan struct{}
	err  error
}

// expects reports whether an extent is in the cache or on its way there, as far as this process knows.
func (o *Object) expects(e extent) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.cached[e] || o.flights[e] != nil
}

func (o *Object) setCached(e extent, cached bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cached == nil {
		o.cached = map[extent]bool{}
	}
	o.cached[e] = cached
}

// fromCache is nil if the cache lacks the extent. Its checksum is tested only the first time, so that a small read from
// a large block stays cheap.
func (c *Client) fromCache(o *Object, e extent) *piece {
	o.mu.Lock()
	checked := o.cached[e]
	o.mu.Unlock()
	if checked {
		if file, err := c.cache.Open(o.key(e)); err == nil {
			return &piece{extent: e, file: file}
		}
		o.setCached(e, false)
		return nil
	}
	p := newPiece(e)
	if data, ok := c.cache.Get(o.key(e), *p.buffer); ok && int64(len(data)) == e.size() {
		o.setCached(e, true)
		return p
	}
	p.release()
	return nil
}

// load gets an extent from the cache, or waits for whoever is fetching it, or fetches it.
func (c *Client) load(ctx context.Context, o *Object, e extent) (*piece, error) {
	wanted := e
	if o.rangeless && e == o.blockAt(e.start) {
		wanted = extent{0, o.size}
	}
	for {
		if p := c.fromCache(o, e); p != nil {
			return p, nil
		}
		f, leads := o.join(e, wanted)
		if leads {
			p, err := c.fetch(ctx, o, e, wanted)
			o.land(wanted, f, err)
			return p, err
		}
		if f == nil {
			continue
		}
		select {
		case <-f.done:
			if f.err != nil && !isCancellation(f.err) {
				return nil, f.err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// join gives the flight that brings wanted, and whether the caller has to make it. It is nil if e has just arrived.
func (o *Object) join(e, wanted extent) (f *flight, leads bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if f = o.flights[wanted]; f != nil || o.cached[e] {
		return f, false
	}
	if o.flights == nil {
		o.flights = map[extent]*flight{}
	}
	f = &flight{done: make(chan struct{})}
	o.flights[wanted] = f
	return f, true
}

func (o *Object) land(wanted extent, f *flight, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if delete(o.flights, wanted); len(o.flights) == 0 {
		o.flights = nil // There may be millions of objects.
	}
	f.err = err
	close(f.done)
}

// fetch downloads the blocks of a span into the cache, and returns e, which is one of them.
func (c *Client) fetch(ctx context.Context, o *Object, e, span extent) (found *piece, err error) {
	if span != e && span.size() > c.cache.Limit()/2 {
		return nil, fmt.Errorf("its server cannot send a part of a file, so all %d bytes have to be kept; raise the setting cache.size to twice that", span.size())
	}
	d := download{client: c, object: o, at: span.start, end: span.end}
	defer d.close()
	for d.at < span.end && err == nil {
		p := newPiece(extent{d.at, min(d.at+blockSize, span.end)})
		if err = d.read(ctx, p.data()); err == nil {
			err = c.store(o, p)
		}
		if p.extent == e {
			found = p
		} else {
			p.release()
		}
	}
	if err != nil {
		found.release()
		return nil, err
	}
	return found, nil
}

func (c *Client) store(o *Object, p *piece) error {
	stored, err := c.cache.Put(o.key(p.extent), p.data())
	if err != nil {
		return fmt.Errorf("it cannot be kept in the cache: %s; make room there, or choose another folder with the setting cache.dir (PIPE_CACHE_DIR)", describe(err))
	}
	o.setCached(p.extent, stored)
	return nil
}

// download reads a span of an object in order. After a failure it asks again for the rest.
type download struct {
	client  *Client
	object  *Object
	at, end int64
	body    io.ReadCloser
}

func (d *download) read(ctx context.Context, dst []byte) error {
	return d.client.retry(ctx, func() (err error) {
		if d.body == nil {
			if d.body, err = d.object.send(ctx, d.at, d.end); err != nil {
				return err
			}
		}
		n, err := io.ReadFull(d.body, dst)
		if dst, d.at = dst[n:], d.at+int64(n); err != nil {
			d.close()
			return cutShort(err, n > 0)
		}
		return nil
	})
}

func (d *download) close() {
	if d.body != nil {
		d.body.Close()
		d.body = nil
	}
}
