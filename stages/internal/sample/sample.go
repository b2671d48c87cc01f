// Package sample holds the memory that a sample's fields are read into, which is reused from one sample to the next.
package sample

import (
	"image"
	"slices"
	"time"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// MaxBytes is the size of the largest field of one sample.
const MaxBytes = 1 << 30

// Present is the name of the field that marks the places of a sample that are not padding.
const Present = "present"

// Field names one tensor of a sample. An axis whose length differs between samples is tensor.Unknown.
type Field struct {
	Name string
	Type tensor.Type
	// Volume is set for an op that takes the field as [depth, height, width], with or without an axis of channels.
	Volume bool
}

// Names lists the fields' names, in order.
func Names(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// Index returns the index of the named field, or -1.
func Index(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
}

// Sample is a buffer for each field.
type Sample struct {
	Fields []Buffer
	// Waited adds up the time spent waiting for storage. The tuner uses it to tell waiting, which more
	// workers can overlap, from computing, which needs a core.
	Waited time.Duration
	// LongestInBatch is the length of the longest sample of the batch, if the sample is about to be padded.
	LongestInBatch int
	// Mirror has the fields of the sample that this one is about to be mixed with, if there is one. BatchKey is then the
	// root of the draws that the whole batch shares.
	Mirror   []Buffer
	BatchKey random.Key
	// OnWarning, if set, is told what Warn is.
	OnWarning func(name, field, message string)
}

// Warn gives a named warning about what a field of the sample holds. Of those with one name and field, a run logs the first.
func (s *Sample) Warn(name, field, message string) {
	if s.OnWarning != nil {
		s.OnWarning(name, field, message)
	}
}

// NoteRead records a read from storage that began at start. Only the time beyond what the
// operating system's cache would have needed counts as waiting.
func (s *Sample) NoteRead(start time.Time, bytes int) {
	cached := 50*time.Microsecond + time.Duration(bytes)*time.Nanosecond
	s.Waited += max(time.Since(start)-cached, 0)
}

// Buffer receives one field, through either Make or Borrow.
type Buffer struct {
	tensor.Tensor      // the current value
	Unwanted      bool // whether the value is unused, so that the source need not read it
	// Window, if set, returns the only pixels of an image of type t that will be used.
	// A decoder may leave the others undefined.
	Window func(t tensor.Type) image.Rectangle

	place []byte
	own   Scratch
}

// Make gives memory, not zeroed, for the caller to fill with a value of type t.
// The buffer keeps t's shape, which must not be changed afterwards.
func (b *Buffer) Make(t tensor.Type) tensor.Tensor {
	b.Tensor = tensor.Tensor{Type: t, Data: b.place}
	if n := t.Bytes(); len(b.place) != n {
		b.Data = b.own.Bytes(n)
	}
	return b.Tensor
}

// Borrow takes t as the value without copying it. Its memory must not change while the sample is in use.
func (b *Buffer) Borrow(t tensor.Tensor) { b.Tensor = t }

// Place makes Make hand out this memory, such as a sample's place in a batch. Nil undoes it.
func (b *Buffer) Place(memory []byte) { b.place = memory }

// Scratch is memory that grows to the largest size asked of it. The zero value is ready.
type Scratch struct{ data []byte }

// Bytes gives n aligned bytes. Their contents are lost when a later call asks for more.
func (s *Scratch) Bytes(n int) []byte {
	if n > len(s.data) {
		s.data = tensor.Alloc(max(n, len(s.data)+len(s.data)/4))
	}
	return s.data[:n]
}

// Floats is Bytes for n float32 values.
func (s *Scratch) Floats(n int) []float32 { return tensor.View[float32](s.Bytes(4 * n)) }

// Zeroed gives n zero values, in the memory of s if it has room.
func Zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}
