package flow

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pipe/pipe/stages/internal/op"
)

// Bucket is Batch and Pad, where only samples of one padded length share a batch. To sort a sample, it computes no more
// of it than its length, and if that is the same in every pass, it does so only once.
func (p *Plan) Bucket(size int, dropRemainder bool, padding *op.BatchPadding, chain op.Chain, sameEachPass bool) {
	present := len(chain.Out) - 1
	s := bucketStage{size: size, drop: dropRemainder, lengths: padding.Lengths, mapPlan: p.pending}
	s.mapPlan.chain = s.mapPlan.chain.Then(chain)
	s.mapPlan = s.mapPlan.only(present)
	if sameEachPass && p.indexed() {
		s.known = new(knownBuckets)
	}
	description := fmt.Sprintf("%s, in buckets of the lengths %v; measured by %v; %s", describeBatch(size, dropRemainder), s.lengths, p.pending, describeWorkers(p.pending.workers))
	p.batchSize = size
	p.add(description, s.build)

	s.mapPlan = p.direct(chain).only(present)
	s.drop, s.keepsFailures, s.known = false, true, nil
	p.choices = append(slices.Clip(p.choices), stage{description, s.build})

	p.lengths = padding.Lengths
	p.Map(chain, 0) // Each sample's own padded length is its batch's.
}

type bucketStage struct {
	size          int
	drop          bool
	lengths       []int
	mapPlan       mapPlan // of the field present, whose length is the sample's padded one
	keepsFailures bool    // whether a sample that fails goes into the first bucket, for a later stage to report
	known         *knownBuckets
}

func (s bucketStage) build(r *run, in stream) stream {
	b := &bucketer{stream: in, run: r, stage: s, pool: r.newWorkerPool("bucket", s.mapPlan, 1), done: make(chan struct{}, 1)}
	b.buckets, b.chunk = make([]element, len(s.lengths)), make([]element, min(max(s.size, 64), 1024))
	b.bucketOf = make([]int, len(b.chunk))
	b.job.do, b.job.finish = b.measure, func() { b.done <- struct{}{} }
	return b
}

// bucketer measures a chunk of samples at a time, and deals them out to a batch for each length.
type bucketer struct {
	stream
	run   *run
	stage bucketStage
	pool  *workerPool
	job   job
	done  chan struct{}

	chunk     []element
	bucketOf  []int // for each of the chunk
	next, end int   // the part of the chunk that has not been dealt out
	ended     bool
	buckets   []element // the batches that are filling; an empty one has no payload
	payloads  payloadPool
}

func (b *bucketer) start(pass int) {
	b.stream.start(pass)
	releaseAll(b.chunk[b.next:b.end])
	releaseAll(b.buckets)
	clear(b.buckets)
	b.next, b.end, b.ended = 0, 0, false
}

func (b *bucketer) read(dst []element) (int, error) {
	for !b.ended {
		if b.next == b.end {
			if err := b.readChunk(); err != nil {
				return 0, err
			}
			continue
		}
		bucket := &b.buckets[b.bucketOf[b.next]]
		if bucket.payload == nil {
			bucket.payload = b.payloads.get()
		}
		bucket.payload.samples = append(bucket.payload.samples, b.chunk[b.next])
		if b.next++; len(bucket.payload.samples) == b.stage.size {
			dst[0], *bucket = *bucket, element{}
			return 1, nil
		}
	}
	short := slices.IndexFunc(b.buckets, element.isBatch)
	if short < 0 || b.stage.drop {
		return 0, io.EOF
	}
	dst[0], b.buckets[short] = b.buckets[short], element{}
	return 1, nil
}

func (b *bucketer) readChunk() error {
	n, err := b.pool.metrics.read(b.stream, b.chunk)
	if b.ended = endOfPass(err); b.ended {
		return nil
	} else if err != nil {
		return err
	}
	if err := b.pool.submit(&b.job, n); err != nil {
		return err
	}
	select {
	case <-b.done:
		b.next, b.end = 0, n
		return b.job.firstError()
	case <-b.run.ctx.Done():
		return b.run.ctx.Err()
	}
}

func (b *bucketer) measure(builder *sampleBuilder, i int) error {
	e, known := b.chunk[i], false
	if b.bucketOf[i], known = b.stage.known.get(e.index); known {
		return nil
	}
	if err := builder.build(e, builder.out); err == nil {
		b.bucketOf[i] = slices.Index(b.stage.lengths, builder.value().Shape[0])
		b.stage.known.set(e.index, b.bucketOf[i])
	} else if !b.stage.keepsFailures {
		return err
	}
	return nil
}

// knownBuckets remembers each sample's bucket. If it is nil, it remembers nothing.
type knownBuckets struct {
	mu      sync.Mutex
	plusOne []int32
}

func (k *knownBuckets) get(index int) (bucket int, known bool) {
	if k == nil {
		return 0, false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if index >= len(k.plusOne) || k.plusOne[index] == 0 {
		return 0, false
	}
	return int(k.plusOne[index]) - 1, true
}

func (k *knownBuckets) set(index, bucket int) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.plusOne = append(k.plusOne, make([]int32, max(index+1-len(k.plusOne), 0))...)
	k.plusOne[index] = int32(bucket) + 1
}
