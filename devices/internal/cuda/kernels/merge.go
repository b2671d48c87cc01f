package kernels

import (
	"slices"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/ptx"
)

// Launch is one call of a kernel, on a grid of blocks of ptx.Threads threads.
type Launch struct {
	Kernel    string
	PTX       string // the module that holds the kernel
	Generated bool
	Grid      [2]int
	Params    unsafe.Pointer
	Tasks     []Task // that it carries out
}

// Merge gives launches that have the effect of running the tasks in order, on a card of a given compute capability.
//
// Tasks between two products share a kernel if they can. Those that do not depend on each other run side by side, in
// different blocks. Tasks of one block may also run one after another in the same block, with a barrier between them.
func Merge(capability int, tasks ...Task) (launches []Launch) {
	for len(tasks) > 0 {
		if tasks[0].compiled != nil {
			l := *tasks[0].compiled
			l.Tasks = tasks[:1]
			launches, tasks = append(launches, l), tasks[1:]
			continue
		}
		end := slices.IndexFunc(tasks, func(t Task) bool { return t.compiled != nil })
		if end < 0 {
			end = len(tasks)
		}
		for _, k := range schedule(capability, tasks[:end]) {
			launches = append(launches, k.launch(capability))
		}
		tasks = tasks[end:]
	}
	return launches
}

// chain is tasks that the same blocks run in order. If there are several, each has one block.
type chain []Task

// kernel is chains that do not conflict with each other.
type kernel struct {
	chains    []chain
	addresses int // at most, since tasks may have some in common
	lines     int
}

// The limits of merging.
const (
	// mostLines keeps the driver's compiler quick.
	mostLines = 40_000
	// mostDelayed is the most tasks that may be made to wait for others, in one chain, merely to save a launch.
	mostDelayed = 8
)

// schedule puts each task in the last kernel that its dependents allow. Going backwards lets the tasks that nothing
// waits for, such as the updates of weights, gather side by side at the end.
func schedule(capability int, tasks []Task) []*kernel {
	var kernels []*kernel // the last to run comes first
	for _, t := range slices.Backward(tasks) {
		at := len(kernels) - 1
		for at > 0 && !slices.ContainsFunc(kernels[at].chains, t.precedes) {
			at--
		}
		code, _ := chain{t}.write(capability)
		for at = max(at, 0); at < len(kernels) && !kernels[at].add(t, code.Len()); {
			at++
		}
		if at == len(kernels) {
			kernels = append(kernels, &kernel{[]chain{{t}}, len(t.in) + len(t.out), code.Len()})
		}
	}
	slices.Reverse(kernels)
	return kernels
}

// precedes reports whether t must run before some task of a later chain.
func (t Task) precedes(later chain) bool { return slices.ContainsFunc(later, t.conflicts) }

// add puts t before the kernel's tasks, if it can. The chains that depend on t become one.
func (k *kernel) add(t Task, lines int) bool {
	joined, longest := chain{t}, 0
	var others []chain
	for _, c := range k.chains {
		switch {
		case !t.precedes(c):
			others = append(others, c)
		case t.blocks > 1 || c[0].blocks > 1:
			return false
		default:
			joined, longest = append(joined, c...), max(longest, len(c))
		}
	}
	grown := kernel{slices.Insert(others, 0, joined), k.addresses + len(t.in) + len(t.out), k.lines + lines}
	if len(joined)-1-longest > mostDelayed || grown.addresses > ptx.MaxAddresses || grown.lines > mostLines {
		return false
	}
	*k = grown
	return true
}

// write gives a chain's code, and the addresses that it takes.
func (c chain) write(capability int) (*ptx.Builder, addressList) {
	b := ptx.New(capability, c[0].blocks)
	var addresses addressList
	tensors := func(operands []Operand) (list []ptx.Tensor) {
		for _, x := range operands {
			written := slices.ContainsFunc(c, func(t Task) bool { return t.writes(x) })
			list = append(list, b.Global(addresses.place(x.Address), x.DType, !written))
		}
		return list
	}
	for i, t := range c {
		if i > 0 {
			b.NextTask()
		}
		t.body(frame{b, tensors(t.in), tensors(t.out)})
	}
	return b, addresses
}

func (k *kernel) launch(capability int) Launch {
	var params addressList
	branches := make([]ptx.Branch, len(k.chains))
	for i, c := range k.chains {
		code, addresses := c.write(capability)
		branches[i].Code = code
		for _, address := range addresses {
			branches[i].Addresses = append(branches[i].Addresses, params.place(address))
		}
	}
	m := ptx.NewModule(k.name(), branches...)
	return Launch{m.Name, m.Text, true, [2]int{m.Blocks, 1}, unsafe.Pointer(&params[0]), slices.Concat(k.chains...)}
}

// name is that of the task that moves the most bytes.
func (k *kernel) name() string {
	return slices.MaxFunc(slices.Concat(k.chains...), func(t, u Task) int { return t.traffic - u.traffic }).name
}

// addressList holds each address once.
type addressList []uintptr

// place gives an address's index, and adds it if it is new.
func (l *addressList) place(address uintptr) int {
	if !slices.Contains(*l, address) {
		*l = append(*l, address)
	}
	return slices.Index(*l, address)
}
