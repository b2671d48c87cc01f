package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
)

func (a *app) planCommand() *cobra.Command {
	var probe, ops, verify bool
	var kernels string
	c := &cobra.Command{
		Use:               "plan SPEC",
		Short:             "Show the stages, layers, kernels and memory of a run, without running it",
		Args:              specs(1),
		ValidArgsFunction: specFiles,
		RunE: func(c *cobra.Command, args []string) error {
			plan, err := a.compile(args[0], pipeline.RunOptions{})
			if err != nil {
				return err
			}
			if kernels != "" {
				files, err := plan.SaveKernels(kernels)
				if err != nil {
					return err
				}
				a.options.Logger.Info("wrote the generated kernels", "files", len(files), "to", kernels)
			}
			e, err := plan.Explain(c.Context(), probe)
			if err != nil {
				return err
			}
			if verify {
				difference, err := plan.Verify(c.Context())
				if err != nil {
					return err
				}
				e.MeshDifference = &difference
			}
			if a.json {
				return a.printJSON(e)
			}
			a.printPlan(e, ops)
			return nil
		},
	}
	c.Flags().BoolVar(&probe, "probe", false, "run one step twice on random data, and measure it")
	c.Flags().BoolVar(&verify, "verify", false, "train two steps on the mesh and on one device, and compare their updates")
	c.Flags().BoolVar(&ops, "ops", false, "list every op of a step, with its kernel")
	c.Flags().StringVar(&kernels, "kernels", "", "on a GPU, write each generated kernel into `DIR`, as a .ptx file")
	return c
}

func (a *app) printPlan(e *pipeline.Explanation, ops bool) {
	for _, d := range e.Datasets {
		fmt.Fprintf(a.out, "data.%s\n  %s\n  batches are %s\n\n", d.Name, strings.Join(d.Stages, "\n  "), d.Arrival)
	}
	if len(e.Layers) > 0 {
		fmt.Fprintf(a.out, "%v%s parameters; %s a batch, in %s, with products summed in %s\n",
			layerTable(e), grouped(e.Parameters), flops(e.FLOPs), e.Precision, e.Partials)
		unit := "batch"
		if e.Datasets[0].Name == "train" {
			unit = "training step"
		}
		fmt.Fprintf(a.out, "A %s launches %s, and moves %v outside its products\n\n", unit, count(e.Launches, "kernel"), schema.Bytes(e.BytesMoved))
	}
	if ops && len(e.Ops) > 0 {
		fmt.Fprintln(a.out, opTable(e.Ops))
	}
	if slices.ContainsFunc(e.Tensors, func(t pipeline.TensorPlan) bool { return t.Partitioned || slices.Contains(t.Layout, "shards") }) {
		fmt.Fprintln(a.out, tensorTable(e.Tensors))
	}
	fmt.Fprint(a.out, memoryTable(e.Memory))
	if e.BytesExchanged > 0 {
		fmt.Fprintf(a.out, "The devices send %v in all in each step.\n", schema.Bytes(e.BytesExchanged))
	}
	fit := "It fits"
	if !e.Fits {
		fit = "It does not fit"
	}
	if e.MaxBatchSize > 0 {
		fit += "; the largest batch that does is " + grouped(e.MaxBatchSize)
	}
	fmt.Fprintln(a.out, fit+".")
	for _, advice := range e.Advice {
		fmt.Fprintf(a.out, "Advice: %s.\n", advice)
	}
	if e.MeshDifference != nil {
		fmt.Fprintf(a.out, "The mesh's first two updates differ from one device's by %.2g of their size at most.\n", *e.MeshDifference)
	}
	if p := e.Probe; p != nil {
		bits := map[bool]string{true: "the same bits", false: "different bits"}[p.Deterministic]
		fmt.Fprintf(a.out, "A step took %.3g s, with %v at the peak; two of them gave %s.\n", p.StepSeconds, schema.Bytes(p.PeakDeviceBytes), bits)
	}
}

func layerTable(e *pipeline.Explanation) *table {
	kernels := map[string]string{} // of each layer's costliest forward op
	costs := map[string]int{}
	for _, op := range e.Ops {
		if !op.Backward && op.FLOPs > costs[op.Layer] {
			kernels[op.Layer], costs[op.Layer] = op.Implementation, op.FLOPs
		}
	}
	t := new(table)
	t.row("layer", "kind", "output", "parameters", "forward", "device", "kernel")
	for _, l := range e.Layers {
		t.row(l.Name, l.Kind, l.Shape, grouped(l.Parameters), flops(l.FLOPs), e.Memory[slices.IndexFunc(e.Memory, func(m pipeline.MemoryPlan) bool { return m.Stage == l.Stage })].Device, cmp.Or(kernels[l.Name], "-"))
	}
	return t
}

func opTable(ops []pipeline.OpPlan) *table {
	t := new(table)
	t.row("layer", "pass", "result", "kernel", "op")
	for _, op := range ops {
		t.row(op.Layer, map[bool]string{false: "forward", true: "backward"}[op.Backward], op.Shape, op.Implementation, op.Op)
	}
	return t
}

func tensorTable(tensors []pipeline.TensorPlan) *table {
	t := new(table)
	t.row("tensor", "shape", "layout", "over replicas", "on a device")
	for _, p := range tensors {
		spread := map[bool]string{false: "whole", true: "partitioned"}[p.Partitioned]
		t.row(p.Name, tensor.Shape(p.Shape), "["+strings.Join(p.Layout, ", ")+"]", spread, schema.Bytes(p.DeviceBytes))
	}
	return t
}

// memoryTable leaves out the columns that only a mesh or offloading needs, unless it has them.
func memoryTable(devices []pipeline.MemoryPlan) *table {
	t, several := new(table), len(devices) > 1
	offloads := slices.ContainsFunc(devices, func(m pipeline.MemoryPlan) bool { return m.Offloaded > 0 })
	when := func(wanted bool, cells ...any) []any { return map[bool][]any{true: cells}[wanted] }
	t.row(slices.Concat([]any{"device"}, when(several, "on", "replica"), []any{"stage"}, when(several, "shard"),
		[]any{"weights", "optimizer", "activations", "scratch", "prefetch", "total", "limit"}, when(offloads, "offloaded"))...)
	for _, m := range devices {
		cells := slices.Concat([]any{m.Device}, when(several, m.Card, m.Replica), []any{m.Stage}, when(several, m.Shard))
		for _, bytes := range []int{m.Weights, m.Optimizer, m.Activations, m.Scratch, m.Prefetch, m.Total, m.Limit} {
			cells = append(cells, schema.Bytes(bytes))
		}
		t.row(append(cells, when(offloads, schema.Bytes(m.Offloaded))...)...)
	}
	return t
}

func flops(n int) string {
	value, prefixes := float64(n), []string{"", "k", "M", "G", "T", "P"}
	for value >= 999.5 && len(prefixes) > 1 {
		value, prefixes = value/1000, prefixes[1:]
	}
	return fmt.Sprintf("%.3g %sFLOP", value, prefixes[0])
}
