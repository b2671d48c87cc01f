package step

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/model"
)

// Role says what an entry of State is for.
type Role int

// The roles. A checkpoint holds the entries up to Counter.
const (
	Weight    Role = iota
	Slot           // the optimizer's
	Counter        // what else the course of training depends on
	Total          // a sum over an evaluation
	Pending        // a sum over the batches of a step, which the replicas add up before the update
	Scattered      // such a sum that is partitioned, so that the replicas add it up as they go
	Constant       // the same on every stage, as are the scalars that the host sets
)

// Entry is a named tensor in State. Its Value is the whole of it, as the graph and a checkpoint see it.
type Entry struct {
	program.Value
	Role    Role
	Stage   int       // or program.Everywhere
	Initial []float32 // nil for zeros and for weights

	Split program.Split // over the shards
	Held  []Held        // by each shard
	// staged counts from 1 among the slots of its weight, if it is kept in the host's memory.
	staged int
}

// Held is how the devices of one shard hold their share of an entry.
type Held struct {
	// Share is all that the shard has. It takes memory only if it is Resident.
	Share    *program.Buffer
	Resident bool
	// Part is a replica's part of the share, or nil if that is not partitioned.
	Part *program.Buffer
	// HostOffset is where an offloaded entry lies in the device's memory on the host.
	HostOffset int
}

// Stored is the buffer that the optimizer works on.
func (h Held) Stored() *program.Buffer { return cmp.Or(h.Part, h.Share) }

// Offloaded reports whether the entry is kept in the host's memory. Its Stored buffer then holds it only during its update.
func (e *Entry) Offloaded() bool { return e.staged > 0 }

// Partitioned reports whether each replica has a part of the entry.
func (e *Entry) Partitioned() bool { return e.Held[0].Part != nil }

// On reports whether a stage holds the entry.
func (e *Entry) On(stage int) bool { return e.Stage == stage || e.Stage == program.Everywhere }

// Extent is a range of bytes.
type Extent struct{ Offset, Size int }

// Region is the State of one device.
type Region struct {
	Bytes, WeightBytes int
	HostBytes          int // of the entries that are offloaded
	// Pending and Scattered are where the entries of those roles lie.
	Pending, Scattered Extent
}

// State lays out what lasts on the devices.
type State struct {
	Entries []*Entry
	// Regions has one for each shard of each stage. Every replica has the same.
	Regions []Region

	settings Settings
	splits   map[string]program.Split // by the weight's name
	byName   map[string]*Entry
}

// Find gives the entry of a name, or nil.
func (s *State) Find(name string) *Entry { return s.byName[name] }

// declare gives the entry of a name, which it adds the first time. It is whole on each device of its stage.
func (s *State) declare(name string, role Role, stage int, t tensor.Type, initial ...float32) *Entry {
	if s.byName[name] == nil {
		s.add(name, role, stage, t, program.Split{}).Initial = initial
	}
	return s.byName[name]
}

func (s *State) add(name string, role Role, stage int, t tensor.Type, split program.Split) *Entry {
	buffer := &program.Buffer{Name: name, Region: program.State, DType: t.DType, Len: t.Shape.Size(), Discardable: role == Pending || role == Scattered}
	e := &Entry{Value: program.Value{Buffer: buffer, Shape: t.Shape}, Role: role, Stage: stage, Split: split}
	for shard := range s.settings.Shards {
		share := buffer // An entry of all stages has the same offset on every device, since those come first.
		if !split.IsWhole() || shard > 0 && stage != program.Everywhere {
			share = new(*buffer)
		}
		if !split.IsWhole() {
			share.Len = split.Len(shard)
		}
		e.Held = append(e.Held, Held{Share: share, Resident: true})
	}
	s.Entries, s.byName[name] = append(s.Entries, e), e
	return e
}

// declareLike is declare for a weight, or for something that has its shape and is placed like it. Programs of batches read it
// if it is a weight or stands for one.
func (s *State) declareLike(w *model.Weight, name string, role Role, stage int, read bool) *Entry {
	if e, ok := s.byName[name]; ok {
		return e
	}
	// A vector is too small to be worth gathering at each use, and moving averages are not the optimizer's.
	gathered := s.settings.Partition == PartitionWeights && len(w.Shape) > 1
	partitioned := s.settings.Partitions() && w.Shape.Size() > 1 && (w.Trainable || gathered)
	if partitioned && role == Pending {
		role = Scattered
	}
	e := s.add(name, role, stage, floats(w.Shape...), s.splits[w.Name])
	for i := 0; partitioned && i < len(e.Held); i++ {
		h := &e.Held[i]
		h.Part, h.Resident = new(*h.Share), read && !gathered
		h.Part.Len = (h.Share.Len + s.settings.Replicas - 1) / s.settings.Replicas
	}
	return e
}

func (s *State) owner(b *program.Buffer) int { return s.byName[b.Name].Stage }

// layOut gives each entry its offsets. No entry may be added afterwards.
func (s *State) layOut() {
	slices.SortStableFunc(s.Entries, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Role, b.Role))
	})
	for stage := range s.settings.Stages {
		for shard := range s.settings.Shards {
			s.Regions = append(s.Regions, s.layOutRegion(stage, shard))
		}
	}
}

// layOutRegion ends the region with room for the slots of one weight, which those that are offloaded take in turn.
func (s *State) layOutRegion(stage, shard int) (r Region) {
	var offloaded []*Entry
	for _, e := range s.Entries {
		if !e.On(stage) {
			continue
		}
		h, start := &e.Held[shard], r.Bytes
		if e.Offloaded() {
			h.HostOffset, offloaded = r.HostBytes, append(offloaded, e)
			r.HostBytes += tensor.Align(h.Stored().Bytes())
			continue
		}
		if h.Resident {
			h.Share.Offset, r.Bytes = r.Bytes, r.Bytes+tensor.Align(h.Share.Bytes())
		}
		if h.Part != nil {
			h.Part.Offset, r.Bytes = r.Bytes, r.Bytes+tensor.Align(h.Part.Bytes())
		}
		extend := func(x *Extent) { *x = Extent{start - x.Size, x.Size + r.Bytes - start} }
		switch e.Role {
		case Weight:
			r.WeightBytes += r.Bytes - start
		case Pending:
			extend(&r.Pending)
		case Scattered:
			extend(&r.Scattered)
		}
	}
	if s.settings.Replicas*s.settings.Shards > 1 {
		r.Bytes = max(r.Bytes, tensor.Alignment) // Even a stage with no State needs some memory to check its links on.
	}
	staging := r.Bytes
	for _, e := range offloaded {
		stored := e.Held[shard].Stored()
		size := tensor.Align(stored.Bytes())
		stored.Offset, r.Bytes = staging+(e.staged-1)*size, max(r.Bytes, staging+e.staged*size)
	}
	return r
}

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
