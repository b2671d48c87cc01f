package cuda_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

// crowdedProgram draws instructions whose operands lie anywhere in one small arena, so that they overlap those of other
// instructions in every way. Values only move or are compared, so the results are exact.
func (m opMaker) crowdedProgram(instrs int) *program.Program {
	p := &program.Program{Name: "crowded", ArenaBytes: oneOf(m, 256<<10, 1<<20)}
	for range instrs {
		rows, columns := oneOf(m, 1, 5, 16, 16, 640), oneOf(m, 3, 16, 20)
		whole, row := tensor.Shape{rows, columns}, tensor.Shape{1, columns}
		var placed []program.Value
		place := func(shape tensor.Shape) program.Value {
			for {
				v := program.Value{Buffer: &program.Buffer{DType: tensor.Float32, Len: shape.Size()}, Shape: shape}
				room := oneOf(m, p.ArenaBytes-v.Bytes(), 2<<10) // small tensors meet only where they are crowded
				v.Offset = m.IntN(room/tensor.Alignment) * tensor.Alignment
				if !slices.ContainsFunc(placed, func(u program.Value) bool { return u.Offset < v.Offset+v.Bytes() && v.Offset < u.Offset+u.Bytes() }) {
					placed = append(placed, v)
					return v
				}
			}
		}
		x := place(whole)
		instr := program.Instr{In: []program.Value{x}}
		switch m.IntN(6) {
		case 0:
			instr.Op, instr.In, instr.Out = program.Map{Formula: program.Apply(program.Max)}, append(instr.In, place(row)), []program.Value{place(whole)}
		case 1:
			instr.Op, instr.Out = program.Map{Formula: program.Apply(program.Neg)}, instr.In
		case 2:
			instr.Op, instr.Out = program.Reduction(program.Smallest, program.Identity(), whole, 0, 1), []program.Value{place(row)}
		case 3:
			instr.Op, instr.Out = program.Transpose(2), []program.Value{place(tensor.Shape{columns, rows})}
		case 4:
			instr.Op, instr.In, instr.Out = program.Concat{}, append(instr.In, place(row)), []program.Value{place(tensor.Shape{rows + 1, columns})}
		case 5:
			instr.Op, instr.Out = program.Slice{Start: []int{1, 1}}, []program.Value{place(whole)}
		}
		p.Instrs = append(p.Instrs, instr)
	}
	return p
}

// runInArena runs a program that uses only the arena, and gives what that then holds.
func runInArena(t *testing.T, d device.Device, exe device.Executable, arena []byte) []byte {
	s, got := must(d.NewStream()), make([]byte, len(arena))
	b := device.Bindings{Scratch: alloc(d, exe.ScratchBytes())}
	span := alloc(d, len(arena))
	b.Regions[program.Arena] = span
	check(t, s.Upload(span, arena), s.Run(t.Context(), exe, &b), s.Download(got, span), s.Sync(), span.Memory.Free())
	return got
}

func TestMergedLaunchesKeepTheProgramsOrder(t *testing.T) {
	const programs, instrs = 60, 25
	d, launches := ownKernels(t, "").open(0), 0
	for seed := range programs {
		m := newOpMaker(seed)
		p := m.crowdedProgram(instrs)
		regions := [program.Regions][]byte{program.Arena: m.data.Uniform(1, 2, p.ArenaBytes/4).Data}
		exe := must(d.Load(p))
		got := runInArena(t, d, exe, regions[program.Arena])
		reference.RunProgram(p, &regions)
		if !slices.Equal(tensor.View[float32](got), tensor.View[float32](regions[program.Arena])) {
			t.Errorf("seed %d differs from the reference:\n%v", seed, p)
		}
		launches += exe.Cost().Launches
	}
	if launches > programs*instrs/2 {
		t.Errorf("%d instructions took %d launches, so merging was hardly tested", programs*instrs, launches)
	}
}

func TestLoadForetellsTheRunAndCompilesNothing(t *testing.T) {
	r, m := ownKernels(t, ""), newOpMaker(0)
	d, p := r.open(0), m.crowdedProgram(25)
	exe := must(d.Load(p))
	cost, sources := exe.Cost(), slices.Sorted(maps.Values(exe.Sources()))
	if modules := r.Count("cuModuleLoadData"); modules != 0 {
		t.Errorf("loading the program compiled %d modules", modules)
	}
	arena := m.data.Signed(p.ArenaBytes / 4).Data
	first, second := runInArena(t, d, exe, arena), runInArena(t, d, must(d.Load(p)), arena)
	if !bytes.Equal(first, second) || r.Count("kernel") != 2*cost.Launches {
		t.Errorf("two runs launched %d kernels, and one was to launch %d", r.Count("kernel"), cost.Launches)
	}
	if loaded := slices.Sorted(slices.Values(r.Modules())); !slices.Equal(loaded, sources) || r.Count("cuModuleLoadData") != len(sources) {
		t.Errorf("the %d modules that the driver compiled are not the %d sources", r.Count("cuModuleLoadData"), len(sources))
	}
}

func TestBytesMovedAreThoseThatTheKernelsTouch(t *testing.T) {
	r, m := ownKernels(t, ""), newOpMaker(0)
	d, x := r.open(0), m.values(tensor.BFloat16, 4096, 16)
	one := tensor.Of([]float32{1})
	for _, trial := range []optest.Trial{
		optest.Of(program.Map{Formula: program.Apply(program.Add)}, nil, x, m.values(tensor.Float32, 16)),
		optest.Of(program.Reduction(program.Sum, program.Identity(), x.Shape, 0, 1), nil, x),
		optest.Of(program.Slice{Start: []int{9, 8}}, tensor.Shape{4096, 16}, x),
		optest.Of(program.Concat{Axis: 1}, nil, x, m.values(tensor.BFloat16, 4096, 8)),
		{Op: program.Update{}, In: []tensor.Tensor{m.values(tensor.Float32, 5000), one, one, one, one}, Out: []tensor.Tensor{m.values(tensor.Float32, 5000)}},
	} {
		r.Configure("")
		exe, touched := try(t, d, trial, 0), 0
		for name := range exe.Sources() {
			touched += r.Count("distinct." + name)
		}
		if moved := exe.Cost().BytesMoved; moved != touched {
			t.Errorf("%v is said to move %d bytes, and touches %d", trial.Op, moved, touched)
		}
	}
}
