package flow

import (
	"context"
	"fmt"
	"sync"
)

// Queue gives the stages so far a goroutine of their own.
// It works up to size elements ahead and reads step of them at a time.
func (p *Plan) Queue(size, step int) {
	p.add(fmt.Sprintf("queue: %d", size), func(r *run, in stream) stream {
		return &queue{stream: in, run: r, size: size, scratch: make([]element, step)}
	})
}

type queue struct {
	stream
	run     *run
	size    int
	scratch []element

	elements chan element // closed once err is set
	err      error
	cancel   context.CancelFunc
	filling  sync.WaitGroup
}

func (q *queue) start(pass int) {
	q.halt()
	q.stream.start(pass)
	ctx, cancel := context.WithCancel(q.run.ctx)
	q.elements, q.cancel = make(chan element, q.size), cancel
	q.filling.Go(func() {
		q.err = q.fill(ctx)
		close(q.elements)
	})
}

func (q *queue) fill(ctx context.Context) error {
	for {
		n, err := q.stream.read(q.scratch)
		if err != nil {
			return err
		}
		for i, e := range q.scratch[:n] {
			select {
			case q.elements <- e:
			case <-ctx.Done():
				releaseAll(q.scratch[i:n])
				return ctx.Err()
			}
		}
	}
}

// read needs no case for cancellation, which closes the channel.
func (q *queue) read(dst []element) (n int, _ error) {
	for e := range q.elements {
		dst[n], n = e, n+1
		if n == len(dst) || len(q.elements) == 0 {
			break
		}
	}
	if n == 0 {
		return 0, q.err
	}
	return n, nil
}

func (q *queue) halt() {
	if q.cancel == nil {
		return
	}
	q.cancel()
	q.filling.Wait()
	for e := range q.elements {
		e.release()
	}
}

func (q *queue) stop() {
	q.halt()
	q.stream.stop()
}
