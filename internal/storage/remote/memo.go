package remote

import (
	"context"
	"errors"
	"io/fs"
	"sync"
)

// memo remembers answers by key, and has callers who ask at the same time share one. That something does not exist is an
// answer too, but any other error is forgotten. The zero value is ready.
type memo[T any] struct {
	mu      sync.Mutex
	answers map[string]*answer[T]
}

type answer[T any] struct {
	ready chan struct{} // nil if the value was known from the start
	value T
	err   error
}

func (m *memo[T]) get(ctx context.Context, key string, ask func() (T, error)) (T, error) {
	for {
		a, added := m.find(key, func() *answer[T] { return &answer[T]{ready: make(chan struct{})} })
		if added {
			if a.value, a.err = ask(); a.err != nil && !errors.Is(a.err, fs.ErrNotExist) {
				m.mu.Lock()
				delete(m.answers, key)
				m.mu.Unlock()
			}
			close(a.ready)
		} else if a.ready != nil {
			select {
			case <-a.ready:
			case <-ctx.Done():
				return *new(T), ctx.Err()
			}
		}
		if added || !isCancellation(a.err) { // Another caller's cancellation is not ours.
			return a.value, a.err
		}
	}
}

// offer records an answer that was learnt on the way, unless there is one.
func (m *memo[T]) offer(key string, value T) {
	m.find(key, func() *answer[T] { return &answer[T]{value: value} })
}

func (m *memo[T]) find(key string, create func() *answer[T]) (_ *answer[T], added bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.answers[key]; a != nil {
		return a, false
	}
	if m.answers == nil {
		m.answers = map[string]*answer[T]{}
	}
	a := create()
	m.answers[key] = a
	return a, true
}
