package program

import (
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
)

// Exchange moves values between the devices of a mesh, or between a device and its host. No back end has a kernel for it:
// the mesh cuts a program at each one, and does it between the parts.
type Exchange struct {
	Kind ExchangeKind
	// A collective joins so many Members, which are the devices that differ only in their place along one axis of the mesh.
	Over    MeshAxis
	Members int
	// Number tells it from others on the same input, which no pass may merge with it, and numbers an Offer's bucket.
	Number int
}

// ExchangeKind is what an Exchange does.
type ExchangeKind uint8

// The kinds. The first three are the collectives, which see their operands as flat.
const (
	AllReduce     ExchangeKind = iota // gives the sum of all members' inputs
	AllGather                         // gives all members' inputs, one after another
	ReduceScatter                     // gives the member's own share of that sum; it may spoil its input, and last until the next Await
	Await                             // waits for the ReduceScatter whose operands are its inputs; its result holds nothing
	Offer                             // says that its results, which are a bucket of gradients, may now be summed over the replicas
	Reload                            // brings its results from the host's memory
	Offload                           // takes them back there
)

// MeshAxis is a direction in which a mesh's devices cooperate on one stage.
type MeshAxis uint8

// The axes.
const (
	Shards MeshAxis = iota
	Replicas
)

func (a MeshAxis) String() string { return [...]string{"shards", "replicas"}[a] }

func (e Exchange) String() string {
	name := [...]string{"all_reduce", "all_gather", "reduce_scatter", "await", "offer", "reload", "offload"}[e.Kind]
	if e.Kind > ReduceScatter {
		return name
	}
	return fmt.Sprintf("%s{%v}", name, e.Over)
}

func (Exchange) Precision() Precision         { return Fixed }
func (Exchange) FLOPs(_, _ []tensor.Type) int { return 0 }

func (e Exchange) Results(in []tensor.Type, asked tensor.Type) ([]tensor.Type, error) {
	switch e.Kind {
	case Await:
		return floats(nil), nil
	case Offer, Reload, Offload:
		return in, nil
	}
	if err := expect(in, tensor.Float32); err != nil || e.Kind == AllReduce {
		return in, err
	}
	if from, to := in[0].Shape.Size(), asked.Shape.Size(); e.Kind == AllGather && to != from*e.Members || e.Kind == ReduceScatter && from != to*e.Members {
		return nil, errors.New("the larger of its operands must have one of the smaller for each member")
	}
	return floats(asked.Shape), nil
}

// Sent is the bytes that one device sends, where collectives go round a ring, or that it copies to or from its host.
func (e Exchange) Sent(in *Instr) int {
	switch e.Kind {
	case AllReduce:
		return 2 * in.In[0].Bytes() * (e.Members - 1) / e.Members
	case AllGather, ReduceScatter:
		return min(in.In[0].Bytes(), in.Out[0].Bytes()) * (e.Members - 1)
	case Reload, Offload:
		return in.Bytes() / 2
	}
	return 0
}
