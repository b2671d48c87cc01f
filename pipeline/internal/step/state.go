package step

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Role says what an entry of State is for.
type Role int

// The roles. A checkpoint holds the entries up to Counter.
const (
	Weight   Role = iota
	Slot          // the optimizer's
	Counter       // what else the course of training depends on
	Total         // a sum over an evaluation
	Pending       // a sum over the batches of a step, which the replicas add up before the update
	Constant      // the same on every stage, as are the scalars that the host sets
)

// Entry is a named tensor in State.
type Entry struct {
	program.Value
	Role    Role
	Stage   int       // or program.Everywhere
	Initial []float32 // nil for zeros and for weights
}

// Extent is a range of bytes.
type Extent struct{ Offset, Size int }

// State lays out what lasts on the devices. Each stage has its own region, which each replica has a copy of.
type State struct {
	Entries []*Entry
	// Bytes is the size of each stage's region, and Pending where its entries of that role lie.
	Bytes   []int
	Pending []Extent

	byName map[string]*Entry
}

// Find gives the entry of a name, or nil.
func (s *State) Find(name string) *Entry { return s.byName[name] }

// declare gives the entry of a name, which it adds the first time.
func (s *State) declare(name string, role Role, stage int, t tensor.Type, initial ...float32) *Entry {
	if e, ok := s.byName[name]; ok {
		return e
	}
	buffer := &program.Buffer{Name: name, Region: program.State, DType: t.DType, Len: t.Shape.Size(), Discardable: role == Pending}
	e := &Entry{program.Value{Buffer: buffer, Shape: t.Shape}, role, stage, initial}
	s.Entries, s.byName[name] = append(s.Entries, e), e
	return e
}

func (s *State) owner(b *program.Buffer) int { return s.byName[b.Name].Stage }

// layOut gives each entry its offset. No entry may be added afterwards.
func (s *State) layOut(stages int) {
	slices.SortStableFunc(s.Entries, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Role, b.Role))
	})
	s.Bytes, s.Pending = make([]int, stages), make([]Extent, stages)
	for _, e := range s.Entries {
		size := tensor.Align(e.Bytes())
		e.Offset = s.Bytes[max(e.Stage, 0)]
		for stage := range s.Bytes {
			if e.On(stage) {
				s.Bytes[stage] += size
			}
		}
		if e.Role == Pending {
			pending := &s.Pending[e.Stage]
			*pending = Extent{e.Offset - pending.Size, pending.Size + size}
		}
	}
}

// On reports whether a stage holds the entry.
func (e *Entry) On(stage int) bool { return e.Stage == stage || e.Stage == program.Everywhere }

// The names of the entries that the host sets or reads. A weight's name cannot hold a slash.
const (
	StepNumber  = "host/step"  // Int32: the steps before this one
	SamplePlace = "host/place" // Int32: the samples before this batch in its step
	BatchPlace  = "host/batch" // Int32: the batches before this one in its step

	Updates    = "train/updates"     // Float64: the steps that were not skipped
	Skipped    = "train/skipped"     // Float64: those that were, for overflow
	Halted     = "train/halted"      // 0, until a step meets a value that is not finite: then BadValue or BadGradient
	RateFactor = "train/rate_factor" // multiplies the schedule
	LossScale  = "train/loss_scale"
	goodSteps  = "train/good_steps" // since the loss scale last changed
)

// The values of Halted.
const (
	BadValue    = 1 // in the loss, or at a place that check_numerics watches
	BadGradient = 2 // although the loss was finite
)
