package remote

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/pipe/pipe/internal/storage/location"
)

// Prefetcher fetches into the cache what will soon be read, in the order in which it is told.
// It reports no errors: the reader meets them again.
type Prefetcher struct {
	ctx        context.Context
	cancel     context.CancelFunc
	client     *Client
	goroutines sync.WaitGroup

	ranges, bytes atomic.Int64 // that Add has been asked for

	mu      sync.Mutex
	queue   []func()
	running int
}

// NewPrefetcher starts nothing until it is given work.
func (c *Client) NewPrefetcher(ctx context.Context) *Prefetcher {
	p := &Prefetcher{client: c}
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

// Add asks for a range of an object, or as much of its start as one reader may fetch early. It does not block.
func (p *Prefetcher) Add(url string, offset, length int64) {
	if !location.IsRemote(url) {
		return
	}
	p.Go(func() {
		o, err := p.client.StatFile(p.ctx, url)
		if err != nil || o.send == nil || offset >= o.size {
			return
		}
		span := extent{offset, offset + min(length, o.size-offset, max(p.client.maxAhead(), 1))}
		p.ranges.Add(1)
		p.bytes.Add(span.size())
		if first := o.blockAt(offset); !p.client.readsExactly(o, span) {
			p.addBlocks(o, first.end, span.end)
			p.fetch(o, first)
		}
	})
}

// Room is about how many ranges, like those so far, can be fetched early without the cache evicting them unread.
func (p *Prefetcher) Room() int {
	mean := p.bytes.Load()/max(p.ranges.Load(), 1) + 1
	return int(min(max(p.client.cache.Limit()/4/mean, 1), math.MaxInt32))
}

func (p *Prefetcher) addBlocks(o *Object, start, end int64) {
	for ; start < end && !o.rangeless; start += blockSize {
		if block := o.blockAt(start); !o.expects(block) {
			p.Go(func() { p.fetch(o, block) })
		}
	}
}

func (p *Prefetcher) fetch(o *Object, block extent) {
	if !o.expects(block) {
		piece, _ := p.client.load(p.ctx, o, block)
		piece.release()
	}
}

// Go runs a task that may wait for a server, such as one that has to read where a file is.
func (p *Prefetcher) Go(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queue = append(p.queue, task); p.running < MaxRequests {
		p.running++
		p.goroutines.Go(func() {
			for task := p.next(); task != nil; task = p.next() {
				task()
			}
		})
	}
}

// next is nil once the calling goroutine should end.
func (p *Prefetcher) next() (task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 || p.ctx.Err() != nil {
		p.running--
		return nil
	}
	task, p.queue = p.queue[0], p.queue[1:]
	return task
}

// Close abandons what has not arrived.
func (p *Prefetcher) Close() {
	p.cancel()
	p.goroutines.Wait()
}
