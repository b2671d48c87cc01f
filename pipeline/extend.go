package pipeline

import (
	"slices"

	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// Epoch is what one epoch reported.
type Epoch = record.Epoch

// Callback is a callback of one's own: a struct whose tagged fields are its options, as package schema describes.
type Callback interface {
	// AfterEpoch gets the run's folder and all its epochs so far, those before a resume too, so it needs no state.
	// Under mpirun only rank 0 calls it.
	AfterEpoch(dir string, epochs []Epoch) (stop bool, err error)
}

// NewCallback declares a kind of callback, for [Options.Kinds].
func NewCallback[T Callback](name, doc string) schema.AnyRegistry {
	kind := schema.Kind[train.Callback]{Name: name, Doc: doc, New: func() train.Callback { return new(customCallback[T]) }}
	return schema.Registry[train.Callback]{Kinds: []schema.Kind[train.Callback]{kind}}
}

type customCallback[T Callback] struct {
	Own T `spec:",inline"`
}

func (c *customCallback[T]) Start(run *train.Run) (train.Hooks, error) {
	return train.Hooks{Epoch: func(e Epoch) error {
		stop, err := c.Own.AfterEpoch(string(run.Folder), append(slices.Clone(run.Progress.History), e))
		if stop {
			run.Stop()
		}
		return err
	}}, nil
}
