package text

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/internal/tokenizer"
)

// pieces visits the text of one job: a piece of a large file, or all of a small one, so that several are opened at once.
type pieces func(visit func(piece) error) error

// job is what one worker tokenizes at a time.
type job struct {
	eachPiece pieces
	done      chan struct{}
	tokens    packed
	err       error
}

// tokenize passes the packed tokens of the files to use, in order. It works on all the cores, and holds a few pieces for
// each. Its error is the first in the order of the text.
func tokenize(ctx context.Context, files []file, t *tokenizer.Tokenizer, use func(tokens []byte) error) error {
	workers := cores.Count()
	waiting, ordered := make(chan *job, 4*workers), make(chan *job, 4*workers)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(waiting)
		defer close(ordered)
		return makeJobs(ctx, files, t, func(eachPiece pieces) error {
			j := &job{eachPiece: eachPiece, done: make(chan struct{}), tokens: packed{width: widthOf(t)}}
			for _, queue := range []chan *job{ordered, waiting} {
				select {
				case queue <- j:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	})
	for range workers {
		group.Go(func() error {
			var ids []int32
			for j := range waiting {
				j.err = j.eachPiece(func(p piece) (err error) {
					if err = ctx.Err(); err == nil {
						ids, err = t.Encode(ids[:0], p.text)
						j.tokens.append(ids)
					}
					return p.explain(err)
				})
				close(j.done)
			}
			return nil
		})
	}
	group.Go(func() error {
		for j := range ordered {
			select {
			case <-j.done:
			case <-ctx.Done():
				return ctx.Err()
			}
			if j.err != nil {
				return j.err
			}
			if err := use(j.tokens.data); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// makeJobs gives submit the work of each job, in order. A file that cannot be read becomes a last job, which fails.
func makeJobs(ctx context.Context, files []file, t *tokenizer.Tokenizer, submit func(pieces) error) error {
	for _, f := range files {
		var err error
		if f.size < pieceBytes {
			err = submit(func(visit func(piece) error) error { return f.eachPiece(ctx, t.LastCut, visit) })
		} else {
			err = f.eachPiece(ctx, t.LastCut, func(p piece) error {
				return submit(func(visit func(piece) error) error { return visit(p) })
			})
		}
		if err != nil {
			return submit(func(func(piece) error) error { return err })
		}
	}
	return nil
}
