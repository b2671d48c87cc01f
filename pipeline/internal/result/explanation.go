package result

import (
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// Explanation says what a plan would do on this machine.
type Explanation struct {
	Device   string        `json:"device"`
	Datasets []DatasetPlan `json:"datasets"`

	Layers      []LayerPlan  `json:"layers"`
	Parameters  int          `json:"parameters"`
	OutputShape []int        `json:"output_shape"` // of one sample
	Tensors     []TensorPlan `json:"tensors"`
	// Ops is the program for a full batch of the first dataset, and FLOPs their sum.
	Ops   []OpPlan `json:"ops"`
	FLOPs int      `json:"flops"`
	// Launches counts the kernels of a training step, over all its batches, stages and replicas. BytesMoved is what they
	// read and write outside matrix products and convolutions. With no training set, both are of one batch.
	Launches   int `json:"launches"`
	BytesMoved int `json:"bytes_moved"`
	// BytesExchanged is what all the devices send in that time: to each other, and with offload to and from their hosts.
	BytesExchanged int `json:"bytes_exchanged"`
	// MeshDifference is set by pipe plan --verify.
	MeshDifference *float64 `json:"mesh_difference,omitempty"`

	// Precision is what activations are stored in, and Partials the narrowest type that products may be summed in.
	Precision string `json:"precision"`
	Partials  string `json:"partials"`
	// Advice lists changes to the spec that would make the run faster, or make it fit.
	Advice []string `json:"advice,omitempty"`

	Memory       []MemoryPlan `json:"memory"`
	DeviceBytes  int          `json:"device_bytes"` // of the fullest device
	Fits         bool         `json:"fits"`
	MaxBatchSize int          `json:"max_batch_size"` // 0 if not even one sample fits

	*Probe
}

type (
	// LayerPlan describes one layer.
	LayerPlan = step.Layer
	// MemoryPlan is the bytes on one device, by what they are for.
	MemoryPlan = mesh.Usage
)

// DatasetPlan describes a dataset as it will run.
type DatasetPlan struct {
	Name    string   `json:"name"`
	Stages  []string `json:"stages"` // the source first, after fusing
	Arrival string   `json:"arrival"`
	Pinned  bool     `json:"pinned"`
}

// TensorPlan says how one of the model's tensors is spread over the mesh.
type TensorPlan struct {
	Name        string   `json:"name"`
	Shape       []int    `json:"shape"`
	Stage       int      `json:"stage"`
	Layout      []string `json:"layout"`       // shards or whole, for each axis
	Partitioned bool     `json:"partitioned"`  // whether each replica keeps only a part of it
	DeviceBytes int      `json:"device_bytes"` // on the first shard, which has the most
}

// OpPlan is one instruction of a program.
type OpPlan struct {
	Layer          string `json:"layer"`
	Backward       bool   `json:"backward"`
	Op             string `json:"op"`
	Shape          []int  `json:"shape"`
	FLOPs          int    `json:"flops"`
	Implementation string `json:"implementation"`
}

// Probe is what running one step twice on random data showed.
type Probe struct {
	PeakDeviceBytes int     `json:"peak_device_bytes"`
	StepSeconds     float64 `json:"step_seconds"` // of the second
	Deterministic   bool    `json:"deterministic"`
}
