package kernels_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// The sizes of a task of one block, and of a task of 8.
const small, large = 100, 8192

// at is a tensor in one of some places that do not overlap.
func at(place int, shape ...int) kernels.Operand {
	return kernels.Operand{Type: tensor.Type{DType: tensor.Float32, Shape: shape}, Address: uintptr(place << 30)}
}

func negate(size, from, to int) kernels.Call {
	return kernels.Call{Op: program.Map{Formula: program.Apply(program.Neg)}, In: []kernels.Operand{at(from, size)}, Out: []kernels.Operand{at(to, size)}}
}

// fanOut is many small tasks that read place 0.
func fanOut(count int) (calls []kernels.Call) {
	for i := range count {
		calls = append(calls, negate(small, 0, 10+i))
	}
	return calls
}

func merge(t *testing.T, calls ...kernels.Call) []kernels.Launch {
	var tasks []kernels.Task
	for _, c := range calls {
		plan, err := c.Plan()
		if err != nil {
			t.Fatal(err)
		}
		tasks = append(tasks, plan.Tasks...)
	}
	return kernels.Merge(90, tasks...)
}

func TestMerge(t *testing.T) {
	type calls = []kernels.Call
	matMul := kernels.Call{Op: program.MatMul{}, In: []kernels.Operand{at(7, 2, 2), at(8, 2, 2)}, Out: []kernels.Operand{at(9, 2, 2)}}
	sum := kernels.Call{
		Op: program.Reduction(program.Sum, program.Identity(), tensor.Shape{1 << 20, 64}, 0, 1),
		In: []kernels.Operand{at(0, 1<<20, 64)}, Out: []kernels.Operand{at(1, 64)}, Scratch: 5 << 30,
	}
	for name, c := range map[string]struct {
		calls  calls
		blocks []int // of each launch
	}{
		"independent tasks run side by side":      {calls{negate(large, 0, 1), negate(small, 0, 2)}, []int{9}},
		"a read waits for a write":                {calls{negate(large, 0, 1), negate(small, 1, 2)}, []int{8, 1}},
		"a write waits for a read":                {calls{negate(large, 0, 1), negate(large, 2, 0)}, []int{8, 8}},
		"a write waits for a write":               {calls{negate(small, 0, 1), negate(large, 2, 1)}, []int{1, 8}},
		"small tasks follow each other":           {calls{negate(small, 0, 1), negate(small, 1, 2), negate(small, 1, 3)}, []int{1}},
		"small tasks follow a sum's second stage": {calls{sum, negate(64, 1, 2)}, []int{526, 1}},
		"a task that nothing needs runs last":     {calls{negate(small, 4, 5), negate(large, 0, 1), negate(large, 1, 2)}, []int{8, 9}},
		"many small tasks are not put in a row":   {append(calls{negate(small, 1, 0)}, fanOut(40)...), []int{1, 40}},
		"a kernel takes at most 512 addresses":    {fanOut(300), []int{44, 256}},
		"nothing passes a product":                {calls{negate(small, 0, 1), matMul, negate(small, 2, 3)}, []int{1, 1, 1}},
	} {
		var blocks []int
		for _, l := range merge(t, c.calls...) {
			blocks = append(blocks, l.Grid[0])
		}
		if !slices.Equal(blocks, c.blocks) {
			t.Errorf("%s: the launches have %v blocks, want %v", name, blocks, c.blocks)
		}
	}
}

// A card may answer such a load with what the memory held when the kernel began.
func TestOnlyWhatAKernelNeverWritesIsReadThroughTheReadOnlyCache(t *testing.T) {
	text := merge(t, negate(small, 0, 1), negate(small, 1, 2))[0].PTX
	if all, cached := strings.Count(text, "ld.global"), strings.Count(text, "ld.global.nc"); all != 2 || cached != 1 {
		t.Errorf("%d of %d loads are cached in:\n%s", cached, all, text)
	}
}
