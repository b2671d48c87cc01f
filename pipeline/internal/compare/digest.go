package compare

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/stages"
)

// The batches that are compared are one pass of the baseline's, or as many as it makes in digestTime.
const (
	digestTime    = 2 * time.Second
	digestBatches = 10_000
)

// digest is a hash of one field of one batch.
type digest struct {
	field string
	shape string
	sum   [sha256.Size]byte
}

// compareBatches reads each variant's batches back from its device, in a pass that is not timed.
func compareBatches(ctx context.Context, r *result.Comparison, variants []variant) error {
	var baseline [][]digest
	whole := false
	for i, v := range variants {
		var batches [][]digest
		start := time.Now()
		enough := func() bool {
			return len(batches) == digestBatches || len(batches) > 1 && time.Since(start) > digestTime
		}
		if i > 0 { // One batch more shows whether a pass is longer than the baseline's.
			enough = func() bool { return len(batches) > len(baseline) || !whole && len(batches) == len(baseline) }
		}
		row := &r.Variants[i]
		err := v.withSession(ctx, row, func(ctx context.Context, s *session.Session) error {
			row.Device, row.Stages = s.Devices(), s.Trainer.Data[step.Train].Describe()
			row.Arrival, row.Pinned = s.Trainer.Mesh.Arrival(step.Train)
			reader, err := s.Trainer.Read(ctx, step.Train, stages.Options{Passes: 1})
			if err != nil {
				return err
			}
			defer reader.Close()
			for start = time.Now(); !enough(); {
				batch, err := reader.Next(ctx)
				if batch == nil {
					whole = whole || i == 0
					return err
				}
				digests, err := digestOf(s.Trainer, batch)
				if err != nil {
					return err
				}
				batches = append(batches, digests)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if i == 0 {
			baseline = batches
		} else if r.Difference == "" {
			r.Difference = difference(variants[0].name, baseline, v.name, batches)
		}
	}
	r.SameBatches, r.BatchesCompared = r.Difference == "", len(baseline)
	return nil
}

// digestOf hashes each field of a batch as the model sees it, so it does not matter whether the host or the device scales it.
func digestOf(trainer *train.Run, batch *stages.Batch) (digests []digest, err error) {
	defer batch.Release()
	received, err := trainer.Mesh.Received(batch)
	if err != nil {
		return nil, err
	}
	for i, field := range trainer.Data[step.Train].Fields() {
		t := batch.Fields[i]
		if received != nil {
			t = tensor.Tensor{Type: t.Type, Data: received[field.Offset:][:len(t.Data)]}
		}
		t = train.Scaled(field, t)
		digests = append(digests, digest{field.Name, t.String(), sha256.Sum256(t.Data)})
	}
	return digests, nil
}

// difference says where two variants' batches first differ, or gives "".
func difference(name string, batches [][]digest, otherName string, others [][]digest) string {
	for n := range min(len(batches), len(others)) {
		for _, d := range slices.Concat(batches[n], others[n]) {
			named := func(other digest) bool { return other.field == d.field }
			own, other := slices.IndexFunc(batches[n], named), slices.IndexFunc(others[n], named)
			where := fmt.Sprintf("at batch %d, field %s", n, d.field)
			switch {
			case own < 0 || other < 0:
				return fmt.Sprintf("%s: only one of %s and %s has it", where, name, otherName)
			case batches[n][own].shape != others[n][other].shape:
				return fmt.Sprintf("%s: %s has %s, and %s has %s", where, name, batches[n][own].shape, otherName, others[n][other].shape)
			case batches[n][own].sum != others[n][other].sum:
				return fmt.Sprintf("%s: the values of %s and %s differ", where, name, otherName)
			}
		}
	}
	if len(batches) != len(others) {
		return fmt.Sprintf("at batch %d: the pass ends for only one of %s and %s", min(len(batches), len(others)), name, otherName)
	}
	return ""
}
