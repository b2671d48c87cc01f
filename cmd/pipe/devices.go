package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/format/turbojpeg"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
)

type inventory struct {
	Devices  []devices.Info `json:"devices"`
	NoGPU    string         `json:"no_gpu,omitempty"` // why
	JPEG     string         `json:"jpeg"`             // the library that decodes it, or why there is none
	SelfTest []opCheck      `json:"selftest,omitempty"`
}

// opCheck sums up the cases of one op on one device.
type opCheck struct {
	Device   string           `json:"device"`
	Op       string           `json:"op"`
	Cases    int              `json:"cases"`
	Kernels  []string         `json:"kernels"`
	Worst    pipeline.Metrics `json:"worst"` // the error that came nearest to its limit, and that limit
	Failures []string         `json:"failures"`

	share float64
}

func (a *app) devicesCommand() *cobra.Command {
	var selfTest bool
	c := &cobra.Command{
		Use:   "devices",
		Short: "List the devices and libraries, or check their kernels",
		Args:  cobra.NoArgs,
		RunE:  func(c *cobra.Command, _ []string) error { return a.devices(c.Context(), selfTest) },
	}
	c.Flags().BoolVar(&selfTest, "selftest", false, "check every kernel against its reference")
	return c
}

func (a *app) devices(ctx context.Context, selfTest bool) error {
	var found inventory
	if library, err := turbojpeg.Load(); err != nil {
		found.JPEG = err.Error()
	} else {
		found.JPEG = library.File
	}
	infos, noGPU := devices.List(a.options.Libraries)
	if noGPU != nil {
		if found.NoGPU = noGPU.Error(); a.options.Device == devices.CUDA {
			return noGPU
		}
	}
	failures := 0
	for _, info := range infos {
		if kind := a.options.Device; kind != "" && kind != devices.Auto && kind != info.Kind {
			continue
		}
		if found.Devices = append(found.Devices, info); !selfTest {
			continue
		}
		checks, err := devices.SelfTest(ctx, info, a.options.Libraries, a.options.Logger)
		if err != nil {
			return fmt.Errorf("%s: %w", info.Name, err)
		}
		for _, op := range byOp(info.Name, checks) {
			found.SelfTest, failures = append(found.SelfTest, op), failures+len(op.Failures)
		}
	}
	if a.json {
		if err := a.printJSON(found); err != nil {
			return err
		}
	} else {
		a.printInventory(found)
	}
	if failures > 0 {
		return fmt.Errorf("%s failed; please report the output above", count(failures, "case"))
	}
	return nil
}

func byOp(device string, checks []devices.Check) (ops []opCheck) {
	for _, check := range checks {
		at := slices.IndexFunc(ops, func(op opCheck) bool { return op.Op == check.Op })
		if at < 0 {
			at, ops = len(ops), append(ops, opCheck{Device: device, Op: check.Op, Failures: []string{}, share: -1})
		}
		op := &ops[at]
		kernel, _, _ := strings.Cut(check.Implementation, " (") // The reason for a fallback is told with its failure.
		if op.Cases++; !slices.Contains(op.Kernels, kernel) {
			op.Kernels = append(op.Kernels, kernel)
		}
		if share := check.Error / max(check.Limit, 1e-30); share > op.share {
			op.share = share
			op.Worst.Set("error", check.Error)
			op.Worst.Set("limit", check.Limit)
		}
		if !check.OK {
			op.Failures = append(op.Failures, check.Case+" on "+check.Implementation)
		}
	}
	return ops
}

func (a *app) printInventory(found inventory) {
	t := new(table)
	for _, d := range found.Devices {
		t.row(d.Name, d.Model, schema.Bytes(d.Memory), strings.Join(d.Features, ", "))
	}
	fmt.Fprint(a.out, t)
	if found.NoGPU != "" {
		fmt.Fprintln(a.out, "no GPU:", found.NoGPU)
	}
	fmt.Fprintln(a.out, "JPEG:", found.JPEG)
	if found.SelfTest == nil {
		return
	}
	t = new(table)
	t.row("device", "op", "cases", "worst error", "limit", "result", "kernels")
	for _, op := range found.SelfTest {
		result := "ok"
		if len(op.Failures) > 0 {
			result = fmt.Sprint(len(op.Failures), " FAILED")
		}
		t.row(op.Device, op.Op, op.Cases, fmt.Sprintf("%.1e", op.Worst[0].Value), fmt.Sprintf("%.1e", op.Worst[1].Value), result, strings.Join(op.Kernels, ", "))
	}
	fmt.Fprint(a.out, "\n", t)
	for _, op := range found.SelfTest {
		for _, failure := range op.Failures {
			fmt.Fprintf(a.out, "FAILED on %s: %s, %s\n", op.Device, op.Op, failure)
		}
	}
}
