// Package devicetest is the suite that every device passes: each op against the reference, and the behaviour of
// memory, streams and events. It is not test code, because users run the ops on their own hardware.
package devicetest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
)

// Row is the result of one case.
type Row struct {
	Op, Case       string
	Implementation string
	Error, Limit   float64 // Error is infinite if a NaN or an infinity is wrong, or other memory was written
	OK             bool
}

// Check runs every op on d, on ragged shapes and special values, and compares it with the reference.
// If the device fails, it returns the rows so far with the error.
func Check(ctx context.Context, d device.Device) ([]Row, error) {
	float32s := cases()
	return checkCases(ctx, d, slices.DeleteFunc(slices.Concat(float32s, halfCases(float32s)), func(c opCase) bool {
		p, _ := c.Program()
		return !d.Target().Takes(&p.Instrs[0]) // The compiler never gives the device such an instruction.
	}))
}

func checkCases(ctx context.Context, d device.Device, cases []opCase) ([]Row, error) {
	stream, err := d.NewStream()
	if err != nil {
		return nil, err
	}
	var rows []Row
	for _, c := range cases {
		row, err := c.check(ctx, d, stream)
		if err != nil {
			return rows, fmt.Errorf("%s, %s: %w", c.op, c.name, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Reporter is the part of testing.T that Test needs.
type Reporter interface {
	Context() context.Context
	Errorf(format string, args ...any)
}

// Test runs the whole suite on d.
func Test(t Reporter, d device.Device) {
	rows, err := Check(t.Context(), d)
	if err != nil {
		t.Errorf("%v", err)
	}
	for _, row := range rows {
		if !row.OK {
			t.Errorf("%s, %s (%s): error %.3g is above %.3g", row.Op, row.Case, row.Implementation, row.Error, row.Limit)
		}
	}
	for _, b := range behaviours {
		if err := withRig(t.Context(), d, b.check); err != nil {
			t.Errorf("%s: %v", b.name, err)
		}
	}
}

// opCase is a trial with a name.
type opCase struct {
	op, name string
	optest.Trial
}

func (c opCase) check(ctx context.Context, d device.Device, stream device.Stream) (Row, error) {
	r := &rig{ctx: ctx, device: d, stream: stream}
	p, regions := c.Program()
	exe := r.load(p)
	bindings := r.bind(exe, regions)
	r.run(exe, bindings)
	for i, span := range bindings.Regions {
		regions[i] = r.download(span)
	}
	if err := errors.Join(ctx.Err(), r.close()); err != nil {
		return Row{}, err
	}
	distance := c.Distance(regions)
	return Row{c.op, c.name, exe.Implementations()[0], distance, c.Limit, distance <= c.Limit}, nil
}
