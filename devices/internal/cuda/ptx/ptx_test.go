package ptx_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
	"github.com/pipe/pipe/internal/tensor"
)

// These tests look at the text. The tests of package cuda execute it.

// Each thread of one block doubles four floats.
func Example() {
	b := ptx.New(90, 1)
	x, y := b.Global(0, tensor.Float32, true), b.Global(1, tensor.BFloat16, false)
	i := b.Thread().Times(4).Spread(4, 1)
	y.Store(i, x.Load(i).Times(2))
	fmt.Println(strings.ReplaceAll(b.String(), "\t", ""))
	// Output:
	// mov.u32 %r0, %tid.x;
	// mul.lo.s32 %r1, %r0, 4;
	// mad.wide.u32 %rd0, %r1, 4, %a0;
	// ld.global.nc.v4.b32 {%r2, %r3, %r4, %r5}, [%rd0+0];
	// mul.rn.f32 %r6, %r2, 0f40000000;
	// mul.rn.f32 %r7, %r3, 0f40000000;
	// mul.rn.f32 %r8, %r4, 0f40000000;
	// mul.rn.f32 %r9, %r5, 0f40000000;
	// cvt.rn.bf16x2.f32 %r10, %r7, %r6;
	// cvt.rn.bf16x2.f32 %r11, %r9, %r8;
	// mad.wide.u32 %rd1, %r1, 2, %a1;
	// st.global.v2.b32 [%rd1+0], {%r10, %r11};
}

func wantCounts(t *testing.T, text string, counts map[string]int) {
	t.Helper()
	for instruction, want := range counts {
		if got := strings.Count(text, instruction); got != want {
			t.Errorf("there are %d of %q, want %d, in:\n%s", got, instruction, want, text)
		}
	}
}

func TestLoadsAreAsWideAsAlignmentAllows(t *testing.T) {
	for name, c := range map[string]struct {
		index                func(i ptx.Int) ptx.Int // of 8 neighbours that start at a multiple of 8
		wide, pairs, singles int
	}{
		"dense":                         {func(i ptx.Int) ptx.Int { return i }, 2, 0, 0},
		"shifted by one":                {func(i ptx.Int) ptx.Int { return i.Plus(1) }, 1, 1, 2},
		"one for each of 64 channels":   {func(i ptx.Int) ptx.Int { return i.Mod(64) }, 2, 0, 0},
		"one for each of 6 channels":    {func(i ptx.Int) ptx.Int { return i.Mod(6) }, 0, 3, 0},
		"one for each of 3 channels":    {func(i ptx.Int) ptx.Int { return i.Mod(3) }, 0, 0, 3},
		"one for each row of 2":         {func(i ptx.Int) ptx.Int { return i.Div(2) }, 1, 0, 0},
		"one for each row of 24":        {func(i ptx.Int) ptx.Int { return i.Div(24) }, 0, 0, 1},
		"rows of 8 that are 10 apart":   {func(i ptx.Int) ptx.Int { return i.Div(8).Times(10).Add(i.Mod(8)) }, 0, 4, 0},
		"every other element, with gap": {func(i ptx.Int) ptx.Int { return i.Times(2) }, 0, 0, 8},
	} {
		t.Run(name, func(t *testing.T) {
			b := ptx.New(90, 1)
			b.Global(0, tensor.Float32, false).Load(c.index(b.Thread().Times(8).Spread(8, 1)))
			wantCounts(t, b.String(), map[string]int{"ld.global.v4": c.wide, "ld.global.v2": c.pairs, "ld.global.b32": c.singles})
		})
	}
}

func TestBoundsThatCannotFailAreNotChecked(t *testing.T) {
	for length, checks := range map[int]int{4096: 0, 4092: 1, 4091: 4} {
		b := ptx.New(90, 4)
		b.Block().Times(ptx.Threads).Add(b.Thread()).Times(4).Spread(4, 1).Within(length)
		wantCounts(t, b.String(), map[string]int{"setp": checks})
	}
}

func TestValuesAreReusedOnlyWhileTheyHold(t *testing.T) {
	b := ptx.New(90, 1)
	x, i := b.Global(0, tensor.Float32, false), b.Thread()
	value := x.Load(i)
	x.Load(i).Abs()
	value.Abs()
	wantCounts(t, b.String(), map[string]int{"ld.": 1, "abs": 1})

	x.Store(i, value)
	x.Load(i)
	b.Barrier()
	x.Load(i)
	wantCounts(t, b.String(), map[string]int{"ld.": 3})

	b.If(i.Below(7), func() { value.Abs().Neg() })
	value.Abs().Neg()
	wantCounts(t, b.String(), map[string]int{"abs": 1, "neg": 2})
}

func TestBranchesWithTheSameCodeShareIt(t *testing.T) {
	fill := func(value float64, blocks, address int) ptx.Branch {
		b := ptx.New(86, blocks)
		b.Global(0, tensor.Float32, false).Store(b.Block().Times(ptx.Threads).Add(b.Thread()), b.Float(value))
		return ptx.Branch{Code: b, Addresses: []int{address}}
	}
	m := ptx.NewModule("fill", fill(1, 3, 0), fill(2, 5, 1), fill(1, 4, 2))
	wantCounts(t, m.Text, map[string]int{"st.global": 2, "ld.param": 3, "params[24]": 1, ".target sm_80": 1, ".entry " + m.Name + "(": 1})
	if other := ptx.NewModule("fill", fill(1, 3, 0)); m.Blocks != 12 || other.Name == m.Name {
		t.Errorf("%s has %d blocks, and another kernel is called %s", m.Name, m.Blocks, other.Name)
	}
}
