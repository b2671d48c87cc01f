package spec

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/schema"
)

// Device is the device section.
type Device struct {
	Kind string `spec:"kind" default:"auto" enum:"auto,cpu,cuda" doc:"auto is cuda where that works, else cpu. Asking for cuda never falls back."`
	DeviceOptions
	CPU  *DeviceOptions `spec:"cpu" doc:"Any of the options above, for the CPU only."`
	CUDA *DeviceOptions `spec:"cuda" doc:"Any of the options above, for GPUs only."`
}

func (Device) Shorthand() string { return "kind" }

// DeviceOptions are the options that can be set for each kind of device.
type DeviceOptions struct {
	schema.Place
	Threads            schema.Auto          `spec:"threads" default:"auto" min:"1" max:"4096" doc:"CPU threads for kernels. Logical devices share them, and get at least one each."`
	Index              int                  `spec:"index" min:"0" doc:"The first GPU to use."`
	MemoryLimit        schema.Bytes         `spec:"memory_limit" min:"1" doc:"A cap for each logical device. Default: an equal share of the memory."`
	MemoryGrowth       bool                 `spec:"memory_growth" default:"true" doc:"With false, a run takes the whole of memory_limit at its start."`
	Logical            int                  `spec:"logical" min:"1" max:"1024" doc:"Splits each physical device into this many. Default: 1 for a GPU; for the CPU, what the mesh needs."`
	Mesh               meshSpec             `spec:"mesh" doc:"Spreads the model over replicas × stages × shards devices."`
	Layout             layout               `spec:"layout" doc:"How the shards split the weights: auto, or for globs of tensors' names a list with shards or whole for each axis. Other tensors stay whole. Default: auto."`
	Partition          string               `spec:"partition" default:"none" enum:"none,optimizer,weights" doc:"optimizer spreads the optimizer's state and the gradients over the replicas, and weights the weights too."`
	Offload            bool                 `spec:"offload" doc:"Keeps the optimizer's state in the host's memory."`
	SplitAfter         schema.List[string]  `spec:"split_after" doc:"The layers that end each stage but the last. Default: balanced by FLOPs."`
	Schedule           string               `spec:"schedule" default:"interleaved" enum:"interleaved,grouped" doc:"The pipeline schedule. grouped keeps about twice as many micro-batches in flight."`
	Precision          string               `spec:"precision" default:"float32" enum:"float32,tf32,float16,bfloat16" doc:"The type of the activations. Weights and losses stay float32."`
	LossScale          lossScale            `spec:"loss_scale" doc:"Multiplies the loss, so that small gradients survive 16 bits: a number, or dynamic. A step that overflows is skipped. Default: dynamic for float16, else none."`
	Partials           string               `spec:"partials" default:"float32" enum:"float32,float16,bfloat16" doc:"With the same 16-bit type as precision, cuBLASLt and cuDNN may add up the parts of a product in that type. All other sums are float32."`
	StochasticRounding bool                 `spec:"stochastic_rounding" doc:"In training, rounds to 16 bits at random, without bias."`
	Recompute          bool                 `spec:"recompute" doc:"Computes activations again in the backward pass, to save memory. It changes no result."`
	Workspace          schema.List[float64] `spec:"workspace" default:"0.6" min:"0" max:"1" doc:"The share of the memory left after tensors that kernels may use as scratch; or a list, one for each stage."`
	OptimizeFor        string               `spec:"optimize_for" default:"speed" enum:"speed,balanced,memory" doc:"speed picks the fastest kernels that fit the workspace; balanced also limits scratch memory to a quarter of the activations; memory picks the kernels that need least."`
	CheckNumerics      bool                 `spec:"check_numerics" doc:"Stops at the first NaN or infinity, and names the layer."`
	Deterministic      bool                 `spec:"deterministic" default:"true" doc:"false allows faster kernels that reorder sums."`

	ranks   int
	batches int          // that stand for each of train.accumulate, if more than 1
	own     schema.Place // of the cpu or cuda section, if that overrides some of the options
}

func (DeviceOptions) Shorthand() string { return "" }

type meshSpec struct {
	schema.Place
	Replicas int `spec:"replicas" min:"1" max:"65536" doc:"Copies of the model, which each take their own batches of a step. Default: one for each MPI rank."`
	Stages   int `spec:"stages" default:"1" min:"1" max:"1024" doc:"Devices that each copy's layers are divided over."`
	Shards   int `spec:"shards" default:"1" min:"1" max:"1024" doc:"Devices that share each batch of a stage, and each hold a part of its weights."`
}

func (meshSpec) Shorthand() string { return "" }

type layout struct {
	Auto  string               `enum:"auto"`
	Rules schema.Map[[]string] `enum:"shards,whole"`
}

func (l *layout) Forms() []any { return []any{&l.Auto, &l.Rules} }

type lossScale struct {
	Fixed   float64 `above:"0" max:"1e30"`
	Dynamic string  `enum:"dynamic"`
}

func (l *lossScale) Forms() []any { return []any{&l.Fixed, &l.Dynamic} }

// DeviceKind is the kind of device that is asked for, which may be auto.
func (p *Plan) DeviceKind() string { return p.Spec.Device.Asked(p.Request.Options) }

// Asked is the kind of device that the options or else the section ask for.
func (d *Device) Asked(o Options) string {
	written := ""
	if d.Has("kind") {
		written = d.Kind
	}
	return cmp.Or(o.Device, written, o.DefaultDevice, devices.Auto)
}

// Kinds lists the kinds of device that a run may get, as far as their options differ.
func (d *Device) Kinds(asked string) []string {
	switch {
	case asked != devices.Auto:
		return []string{asked}
	case d.CPU == nil && d.CUDA == nil:
		return []string{devices.CPU}
	}
	return []string{devices.CUDA, devices.CPU}
}

// For gives the options that hold for a kind of device.
func (d *Device) For(kind string) DeviceOptions {
	options, own := d.DeviceOptions, d.CPU
	if kind == devices.CUDA {
		own = d.CUDA
	}
	if own != nil {
		overlay(&options, own, own.Place)
		options.Mesh = d.Mesh
		overlay(&options.Mesh, &own.Mesh, own.Mesh.Place)
		options.own = own.Place
	}
	_, options.ranks = devices.Rank()
	options.Mesh.Replicas = cmp.Or(options.Mesh.Replicas, options.ranks)
	return options
}

// overlay copies the options that were written at a place.
func overlay[T any](onto, from *T, at schema.Place) {
	for field, value := range reflect.ValueOf(from).Elem().Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("spec"), ","); key != "" && at.Has(key) {
			reflect.ValueOf(onto).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
}

// at gives where the option that holds was written.
func (o DeviceOptions) at(key string) schema.Place {
	if o.own.Has(key) {
		return o.own.At(key)
	}
	return o.At(key)
}

// Count is the number of devices that this process drives.
func (o DeviceOptions) Count() int { return o.Mesh.Replicas / o.ranks * o.Mesh.Stages * o.Mesh.Shards }

// OnOneRank gives the options for a mesh of only this rank's devices.
func (o DeviceOptions) OnOneRank() DeviceOptions {
	o.Mesh.Replicas, o.ranks = o.Mesh.Replicas/o.ranks, 1
	return o
}

// OnOneDevice gives the options for one device, with no cap on its memory, whose steps are as large as the mesh's.
func (o DeviceOptions) OnOneDevice() DeviceOptions {
	o.batches = o.Mesh.Replicas
	o.Mesh.Replicas, o.Mesh.Stages, o.Mesh.Shards, o.Layout, o.Offload = 1, 1, 1, layout{}, false
	o.Logical, o.MemoryLimit, o.MemoryGrowth = 0, 0, true
	return o
}

// Half is the 16-bit type of activations, or Invalid if they are float32.
func (o DeviceOptions) Half() tensor.DType {
	return map[string]tensor.DType{"float16": tensor.Float16, "bfloat16": tensor.BFloat16}[o.Precision]
}

// HalfPartials reports whether products may be summed in 16 bits.
func (o DeviceOptions) HalfPartials() bool {
	return o.Partials != "float32" && o.Partials == o.Precision
}

// ScratchLimit is what kernels may use beside a device's tensors.
func (o DeviceOptions) ScratchLimit(u mesh.Usage) int {
	limit := int(o.Workspace[min(u.Stage, len(o.Workspace)-1)] * float64(u.Limit-u.Total))
	switch o.OptimizeFor {
	case "balanced":
		return min(limit, u.Activations/4)
	case "memory":
		return 0
	}
	return limit
}

// check looks for options that contradict each other or the model, which is nil if there is none.
func (o DeviceOptions) check(onlyCPU bool, m *model.Model, faults *schema.Faults) {
	if !o.MemoryGrowth && o.MemoryLimit == 0 {
		faults.Errorf(o.at("memory_growth"), "memory_growth: false takes the whole cap at the start, but there is none; set memory_limit")
	}
	if o.Mesh.Replicas%o.ranks != 0 {
		faults.Errorf(o.at("mesh").At("replicas"), "%d replicas cannot be shared by %d ranks; use a multiple of that", o.Mesh.Replicas, o.ranks)
	}
	if n := len(o.Workspace); n != 1 && n != o.Mesh.Stages {
		if o.Mesh.Stages > 1 || n == 0 {
			faults.Errorf(o.at("workspace"), "workspace has %d shares for %d stages; give one, or one for each", n, o.Mesh.Stages)
		} else {
			faults.NamedWarnf(warning.NoEffect, o.at("workspace"), "only the first share counts, as the mesh has one stage")
		}
	}
	if o.StochasticRounding && o.Half() == tensor.Invalid {
		faults.NamedWarnf(warning.NoEffect, o.at("stochastic_rounding"), "stochastic_rounding has no effect, as precision is %s", o.Precision)
	}
	if o.Partials != "float32" && !o.HalfPartials() {
		faults.NamedWarnf(warning.NoEffect, o.at("partials"), "partials: %s has no effect, as precision is %s; give both the same type", o.Partials, o.Precision)
	} else if o.HalfPartials() && onlyCPU {
		faults.NamedWarnf(warning.NoEffect, o.at("partials"), "partials: %s has no effect on the CPU, which sums in float32; move it under device.cuda", o.Partials)
	}
	if o.Layout.Rules != nil && o.Mesh.Shards == 1 {
		faults.NamedWarnf(warning.NoEffect, o.at("layout"), "layout has no effect, as the mesh has one shard; set mesh.shards")
	}
	if o.Partition != "none" && o.Mesh.Replicas == 1 {
		faults.NamedWarnf(warning.NoEffect, o.at("partition"), "partition has no effect, as the mesh has one replica; set mesh.replicas, or start several ranks")
	}
	o.checkMesh(m, faults)
}

// maxDevices is the most that one process drives. It is the limit of the option logical too.
const maxDevices = 1024

func (o DeviceOptions) checkMesh(m *model.Model, faults *schema.Faults) {
	switch stages := o.Mesh.Stages; {
	case m == nil && o.Mesh.Replicas*stages*o.Mesh.Shards > 1:
		faults.Errorf(o.at("mesh"), "a mesh spreads a model, but there is none; remove it")
	case m == nil:
	case o.Count() > maxDevices && stages <= len(m.Layers):
		faults.Errorf(o.at("mesh"), "the mesh needs %d devices in each process, and the limit is %d; use train.accumulate for larger steps, or more MPI ranks", o.Count(), maxDevices)
	case stages > len(m.Layers):
		faults.Errorf(o.at("mesh").At("stages"), "%d stages need as many layers, but the model has %d", stages, len(m.Layers))
	case len(o.SplitAfter) == 0:
	case stages == 1:
		faults.NamedWarnf(warning.NoEffect, o.at("split_after"), "split_after has no effect, as the mesh has one stage")
	case len(o.SplitAfter) != stages-1:
		faults.Errorf(o.at("split_after"), "%d stages need %d names in split_after, but it has %d", stages, stages-1, len(o.SplitAfter))
	default:
		o.checkSplits(m, faults)
	}
}

func (o DeviceOptions) checkSplits(m *model.Model, faults *schema.Faults) {
	before := -1
	for i, name := range o.SplitAfter {
		position, ok := m.Position(name)
		switch at := o.at("split_after").Item(i); {
		case !ok:
			faults.Errorf(at, "there is no layer %q%s", name, schema.Suggest(name, m.Names()))
		case position <= before || position == len(m.Layers)-1:
			faults.Errorf(at, "a split after %s would leave a stage with no layers; name layers in running order, before the last", name)
		}
		before = max(before, position)
	}
}

func (o DeviceOptions) settings(m *model.Model, seed int64) step.Settings {
	s := step.Settings{
		Replicas: o.Mesh.Replicas, Stages: o.Mesh.Stages, CheckNumerics: o.CheckNumerics,
		LossScale: o.LossScale.Fixed, DynamicLossScale: o.LossScale.Dynamic != "" || o.LossScale.Fixed == 0 && o.Half() == tensor.Float16,
		Half: o.Half(), Recompute: o.Recompute,
		Shards: o.Mesh.Shards, Layout: step.Layout{Place: o.at("mesh").At("shards"), Rules: o.Layout.Rules}, Partition: o.Partition, Offload: o.Offload,
	}
	if o.StochasticRounding && s.Half != tensor.Invalid {
		s.StochasticRounding = new(random.Seed(seed).Named("rounding"))
	}
	if m != nil && s.Stages > 1 {
		for _, name := range o.SplitAfter {
			position, _ := m.Position(name)
			s.SplitAfter = append(s.SplitAfter, position)
		}
	}
	return s
}
