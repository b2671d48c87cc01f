package remote

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
)

const (
	// maxWindow is the most blocks that a file fetches ahead of its reader.
	maxWindow = 32
	// maxStride is the most blocks that a reader may move on and still count as reading in order, as through a tar's headers.
	maxStride = 4
)

// File is an open object. Any number of goroutines may read it at once.
type File struct {
	ctx    context.Context
	client *Client
	object *Object
	latest atomic.Pointer[piece] // kept for the next read; a reader takes it while it uses it

	mu       sync.Mutex
	previous int64 // the start of the block that was entered last, or -1
	window   int64 // in blocks
	ahead    *Prefetcher
	failure  error
}

// Open makes no request. The context lasts as long as the file does.
func (c *Client) Open(ctx context.Context, o *Object) (*File, error) {
	if o.folder {
		return nil, failure(o.url, errors.New("it is a folder; name a file in it"))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.opened && o.size > blockSize {
		o.opened = true
		c.opened.Add(o.size)
	}
	return &File{ctx: ctx, client: c, object: o, previous: -1}, nil
}

// Size is that of the object.
func (f *File) Size() int64 { return f.object.size }

// ReadAt gives io.EOF only at the object's true end.
func (f *File) ReadAt(dst []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, errors.New("negative offset")
	}
	end := offset + min(int64(len(dst)), max(f.object.size-offset, 0))
	for at := offset; at < end; at = offset + int64(n) {
		got, err := f.readSome(dst[n:end-offset], at)
		if n += got; err != nil {
			return n, f.fail(err)
		}
	}
	if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}

// readSome reads up to the end of a block. It may read nothing, and is then called again.
func (f *File) readSome(dst []byte, offset int64) (n int, err error) {
	end := offset + int64(len(dst))
	p := f.latest.Swap(nil)
	if p == nil || offset < p.start || offset >= p.end {
		p.release()
		block := f.object.blockAt(offset)
		if inOrder := f.enter(block, end); !inOrder && f.client.readsExactly(f.object, extent{offset, end}) {
			return f.readExactly(dst, block, offset)
		}
		if p, err = f.load(block, end); err != nil {
			return 0, err
		}
	}
	n = int(min(end, p.end) - offset)
	if p.readAt(dst[:n], offset) != nil { // The cache's file has been damaged, so the next attempt fetches it again.
		f.object.setCached(p.extent, false)
		p.release()
		p, n = nil, 0
	}
	f.latest.Swap(p).release()
	return n, nil
}

// load gets a block, or only a head if the read ends within one and the block would have to be fetched.
func (f *File) load(block extent, end int64) (*piece, error) {
	for _, size := range headSizes {
		if end <= size && 2*size <= block.end && !f.object.expects(block) {
			if p := f.client.fromCache(f.object, block); p != nil {
				return p, nil
			}
			return f.client.load(f.ctx, f.object, extent{0, size})
		}
	}
	return f.client.load(f.ctx, f.object, block)
}

// readsExactly reports whether a read is better off without the cache. Where the data is larger than that, a block would be
// evicted before the rest of it was used, and each small sample would cost a whole one.
func (c *Client) readsExactly(o *Object, e extent) bool {
	return c.overflows() && o.size > blockSize && e.size() < blockSize/2 && !o.rangeless
}

func (c *Client) overflows() bool { return c.opened.Load() > c.cache.Limit() }

func (f *File) readExactly(dst []byte, block extent, offset int64) (int, error) {
	if p := f.client.fromCache(f.object, block); p != nil {
		defer p.release()
		if n := min(int64(len(dst)), p.end-offset); p.readAt(dst[:n], offset) == nil {
			return int(n), nil
		}
	}
	d := download{client: f.client, object: f.object, at: offset, end: offset + int64(len(dst))}
	defer d.close()
	if err := d.read(f.ctx, dst); err != nil {
		return 0, err
	}
	return len(dst), nil
}

// enter notes that a read up to end has come to a block, and fetches those after it that are likely to be read.
// The window doubles while the reader goes on in order, and halves at each jump.
func (f *File) enter(block extent, end int64) (inOrder bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch stride := (block.start - f.previous) / blockSize; {
	case f.previous < 0:
	case stride == 0:
		inOrder = true
	case stride > 0 && stride <= maxStride:
		inOrder, f.window = true, min(max(2*f.window, 1), maxWindow)
	default:
		f.window /= 2
	}
	f.previous = block.start
	if !inOrder && end-block.end < blockSize && f.client.overflows() {
		return false
	}
	if until := min(max(end, block.end+f.window*blockSize), block.end+f.client.maxAhead(), f.object.size); until > block.end {
		if f.ahead == nil {
			f.ahead = f.client.NewPrefetcher(f.ctx)
		}
		f.ahead.addBlocks(f.object, block.end, until)
	}
	return inOrder
}

// maxAhead is the most bytes that one reader fetches early. In a small cache, more would be evicted before they were read.
func (c *Client) maxAhead() int64 {
	return min(maxWindow*blockSize, c.cache.Limit()/16/blockSize*blockSize)
}

func (f *File) fail(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure = failure(f.object.url, err)
	return f.failure
}

// Err is the latest failure of a read, whatever its caller made of it.
func (f *File) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

// Close ends any fetching ahead.
func (f *File) Close() {
	if f.ahead != nil {
		f.ahead.Close()
	}
	f.latest.Swap(nil).release()
}
