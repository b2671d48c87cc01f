package passes

import (
	"maps"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Partition spreads State over the replicas, as ZeRO and FSDP do. A partitioned tensor is flattened, padded with zeros, and
// cut into equal parts, so every replica runs the same program.
type Partition struct {
	Replicas int
	// Part gives the buffer of a replica's part of some State, or nil if that is not partitioned. Resident says that the replica
	// also has all of it, in the buffer that was asked about.
	Part func(*program.Buffer) (part *program.Buffer, resident bool)
}

// bucketBytes is the size from which tensors are worth a collective of their own. Smaller ones share.
const bucketBytes = 4 << 20

// Update gives a replica's share of an optimizer's step that has just been lowered. It works on the parts, which every op in it
// allows: each treats a tensor's elements alike, or adds them all up.
func (t Partition) Update(p *program.Program) *program.Program {
	flat, parts := map[*program.Buffer]program.Value{}, map[*program.Buffer]*program.Buffer{}
	flatten := func(values []program.Value) (flattened []program.Value, length int) {
		for _, v := range values {
			if part, _ := t.partOf(v); part != nil && flat[v.Buffer].Buffer == nil {
				padded := *v.Buffer
				padded.Len = t.Replicas * part.Len
				flat[v.Buffer], parts[&padded] = program.Value{Buffer: &padded, Shape: tensor.Shape{padded.Len}}, part
			}
			if own, ok := flat[v.Buffer]; ok {
				v, length = own, own.Len
			}
			flattened = append(flattened, v)
		}
		return flattened, length
	}
	whole := &program.Program{Name: p.Name}
	for _, instr := range p.Instrs {
		var length int
		instr.In, length = flatten(instr.In)
		if r, reduces := instr.Op.(program.Reduce); reduces && length > 0 {
			instr.Op = program.Reduce{Parts: r.Parts, Shape: tensor.Shape{length}, To: 1}
		} else if length > 0 && !isEffect(instr) {
			flat[instr.Out[0].Buffer] = program.Temporary(tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{length}})
		}
		instr.Out, _ = flatten(instr.Out)
		whole.Instrs = append(whole.Instrs, instr)
	}
	return Distribute(whole, Distribution{Over: program.Replicas, Members: t.Replicas, State: func(b *program.Buffer) (*program.Buffer, program.Split) {
		if parts[b] == nil {
			return b, program.Split{}
		}
		return parts[b], program.Split{Rows: 1, Bounds: program.EvenBounds(b.Len, t.Replicas)}
	}})
}

func (t Partition) partOf(v program.Value) (part *program.Buffer, resident bool) {
	if v.Region != program.State {
		return nil, true
	}
	return t.Part(v.Buffer)
}

// bucket is tensors of one stage that share a collective. In it, each replica's parts lie side by side.
type bucket struct {
	origin        program.Origin
	wholes, parts []program.Value
	width         int // of all the parts
}

func (k *bucket) add(whole program.Value, part *program.Buffer) {
	k.wholes, k.parts = append(k.wholes, whole.Reshape(whole.Len)), append(k.parts, program.Value{Buffer: part, Shape: tensor.Shape{1, part.Len}})
	k.width += part.Len
}

func (t Partition) isFull(k *bucket) bool {
	return t.Replicas*k.width*tensor.Float32.Size() >= bucketBytes
}

func (t Partition) exchange(b *program.Builder, kind program.ExchangeKind, x program.Value, shape ...int) program.Value {
	return b.Emit(program.Exchange{Kind: kind, Over: program.Replicas, Members: t.Replicas}, tensor.Type{Shape: shape}, x)[0]
}

// resized cuts or pads a vector, unless it has the length.
func resized(b *program.Builder, x program.Value, length int) program.Value {
	if x.Len == length {
		return x
	}
	return cutOut(b, x.Reshape(x.Len), []int{0}, length)
}

func sideBySide(b *program.Builder, columns []program.Value) program.Value {
	if len(columns) == 1 {
		return columns[0]
	}
	return b.Emit(program.Concat{Axis: 1}, tensor.Type{}, columns...)[0]
}

// columns gives each tensor's share of a bucket that has some rows.
func (k *bucket) columns(b *program.Builder, all program.Value, visit func(i int, own program.Value)) {
	at := 0
	for i, part := range k.parts {
		own := all
		if len(k.parts) > 1 {
			own = cutOut(b, all, []int{0, at}, all.Shape[0], part.Len)
		}
		visit(i, own)
		at += part.Len
	}
}

// Refresh ends an optimized update: it gathers each part that has changed into its resident whole. Wholes lists those.
func (t Partition) Refresh(p *program.Program, wholes []program.Value, stageOf func(*program.Buffer) int) {
	changed := map[*program.Buffer]bool{}
	for _, instr := range p.Instrs {
		changed[instr.Out[0].Buffer] = true
	}
	b, k := program.Builder{Instrs: p.Instrs}, new(bucket)
	flush := func() {
		if k.width > 0 {
			b.Origin = k.origin
			k.columns(&b, t.exchange(&b, program.AllGather, sideBySide(&b, k.parts), t.Replicas, k.width), func(i int, own program.Value) {
				if own.Len != k.wholes[i].Len {
					resized(&b, own, k.wholes[i].Len)
				}
				last := &b.Instrs[len(b.Instrs)-1].Out[0] // It holds just the tensor, and may as well store it.
				last.Buffer = k.wholes[i].Buffer
			})
		}
		k = new(bucket)
	}
	for _, whole := range wholes {
		if part, _ := t.Part(whole.Buffer); changed[part] {
			origin := program.Origin{Layer: "optimizer", Stage: stageOf(whole.Buffer), Backward: true}
			if origin != k.origin || t.isFull(k) || whole.Bytes() >= bucketBytes {
				flush()
			}
			k.origin = origin
			k.add(whole, part)
		}
	}
	flush()
	p.Instrs = b.Instrs
	planMemory(p, Options{})
}

// Batch changes the optimized program of a batch. A weight that is not resident is gathered just before its first use in each
// direction, and is freed after its last. A gradient, which the program stores whole, is instead summed over the replicas as soon
// as its bucket is full, and added to its part. The sum may go on beside the backward pass until the next bucket is full.
//
// It also gives the program for a replica that has no batch, or nil if the replicas exchange nothing.
func (t Partition) Batch(p *program.Program) (idle *program.Program) {
	s := scatterer{Partition: t, filling: map[int]*bucket{}, finish: map[int]func(){}}
	type use struct {
		weight   *program.Buffer
		stage    int
		backward bool
	}
	gathered := map[use]*program.Buffer{}
	for _, instr := range p.Instrs {
		instr.In, instr.Out = slices.Clone(instr.In), slices.Clone(instr.Out)
		for i, v := range instr.In {
			if part, resident := t.partOf(v); part != nil && !resident {
				at := use{v.Buffer, instr.Stage, instr.Backward}
				if gathered[at] == nil {
					gathered[at] = s.gather(instr.Origin, part, v.Len).Buffer
				}
				instr.In[i].Buffer = gathered[at]
			}
		}
		var parts []*program.Buffer
		for i, v := range instr.Out {
			part, _ := t.partOf(v)
			if parts = append(parts, part); part != nil {
				instr.Out[i] = twin(v, v.DType)
			}
		}
		s.busy.Instrs = append(s.busy.Instrs, instr)
		for i, part := range parts {
			if part != nil {
				s.addGradient(instr.Origin, instr.Out[i], part)
			}
		}
	}
	for _, stage := range slices.Sorted(maps.Keys(s.filling)) {
		s.flush(stage)
		s.finish[stage]()
	}
	if s.idle.Instrs == nil {
		return nil
	}
	p.Instrs, idle = s.busy.Instrs, &program.Program{Name: p.Name + ", idle", Instrs: s.idle.Instrs}
	planMemory(p, Options{})
	planMemory(idle, Options{})
	return idle
}

// scatterer builds the two programs of Batch side by side, so that they make the same exchanges.
type scatterer struct {
	Partition
	busy, idle program.Builder
	filling    map[int]*bucket // by stage
	finish     map[int]func()  // adds the stage's last sum to its parts
}

func (s *scatterer) gather(origin program.Origin, part *program.Buffer, length int) program.Value {
	s.busy.Origin, s.idle.Origin = origin, origin
	own := program.Value{Buffer: part, Shape: tensor.Shape{part.Len}}
	s.exchange(&s.idle, program.AllGather, own, s.Replicas*part.Len)
	return resized(&s.busy, s.exchange(&s.busy, program.AllGather, own, s.Replicas*part.Len), length)
}

func (s *scatterer) addGradient(origin program.Origin, gradient program.Value, part *program.Buffer) {
	stage := origin.Stage
	if s.filling[stage] == nil {
		s.filling[stage], s.finish[stage] = new(bucket), func() {}
	}
	if gradient.Bytes() >= bucketBytes {
		s.flush(stage)
	}
	k := s.filling[stage]
	k.origin = origin
	if k.add(gradient, part); s.isFull(k) {
		s.flush(stage)
	}
}

// flush starts the sum of a stage's bucket, once the one before it has ended.
func (s *scatterer) flush(stage int) {
	k := s.filling[stage]
	if k.width == 0 {
		return
	}
	s.finish[stage]()
	s.busy.Origin, s.idle.Origin = k.origin, k.origin
	var columns []program.Value
	for i, whole := range k.wholes {
		columns = append(columns, resized(&s.busy, whole, s.Replicas*k.parts[i].Len).Reshape(s.Replicas, k.parts[i].Len))
	}
	zeros := s.idle.Emit(program.Map{Formula: program.Constant(0)}, tensor.Type{Shape: tensor.Shape{s.Replicas, k.width}})[0]
	busy, idle := s.scatter(&s.busy, k, sideBySide(&s.busy, columns)), s.scatter(&s.idle, k, zeros)
	s.filling[stage], s.finish[stage] = new(bucket), func() {
		busy()
		idle()
		s.finish[stage] = func() {}
	}
}

func (s *scatterer) scatter(b *program.Builder, k *bucket, terms program.Value) (finish func()) {
	sum := s.exchange(b, program.ReduceScatter, terms, 1, k.width)
	return func() {
		b.Origin = k.origin
		b.Emit(program.Exchange{Kind: program.Await, Over: program.Replicas}, tensor.Type{}, terms, sum)
		k.columns(b, sum, func(i int, own program.Value) {
			b.Apply(program.Add, k.parts[i], own)
			b.Instrs[len(b.Instrs)-1].Out[0] = k.parts[i]
		})
	}
}
