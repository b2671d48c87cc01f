package session

import (
	"context"
	"errors"
	"hash/crc64"
	"time"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/stages"
)

// Probe runs one step twice on random data, to measure its memory and its time, and to see whether it is repeatable.
func Probe(ctx context.Context, p *spec.Plan) (_ *result.Probe, err error) {
	if p.Model == nil {
		return nil, usage.Errorf("--probe runs a step of the model, but the spec has none")
	}
	s, err := Open(p, Config{Datasets: spec.Datasets})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	trainer := s.Trainer
	phase := trainer.Programs.Phases[0]
	slot, err := trainer.Mesh.Receiver(phase.Name).NewSlot(phase.SlotBytes)
	if err != nil {
		return nil, err
	}
	first, _, err := probeOnce(ctx, trainer, phase, slot)
	if err != nil {
		return nil, err
	}
	second, elapsed, err := probeOnce(ctx, trainer, phase, slot)
	return &result.Probe{PeakDeviceBytes: trainer.Mesh.Peak(), StepSeconds: elapsed.Seconds(), Deterministic: first == second}, err
}

// probeOnce runs a step from the start, and gives a checksum of all that it left behind.
func probeOnce(ctx context.Context, trainer *train.Run, phase *step.Phase, slot stages.Slot) (sum uint64, elapsed time.Duration, err error) {
	host, err := slot.Reclaim()
	if err != nil {
		return 0, 0, err
	}
	fillRandomly(host, phase)
	if err := errors.Join(trainer.Mesh.Reset(), trainer.LoadInitialWeights(ctx), slot.Publish(), trainer.Mesh.Wait()); err != nil {
		return 0, 0, err
	}

	hash, left := crc64.New(crc64.MakeTable(crc64.ECMA)), trainer.Programs.Job.Settings.BatchesPerStep()
	next := func(context.Context) (*stages.Batch, error) {
		if left--; left < 0 {
			return nil, nil
		}
		return &stages.Batch{Size: phase.Sizes[0], Length: phase.Largest().Length, Slot: slot}, nil
	}
	start := time.Now()
	switch phase.Name {
	case step.Train:
		_, err = trainer.Mesh.Step(ctx, 0, next)
	case step.Predict:
		err = trainer.Mesh.Run(ctx, phase, next, func(_ []int, output tensor.Tensor) error {
			_, err := hash.Write(output.Data)
			return err
		})
	default:
		err = trainer.Mesh.Run(ctx, phase, next, nil)
	}
	if err = errors.Join(err, trainer.Mesh.Wait()); err != nil {
		return 0, 0, err
	}
	elapsed = time.Since(start)

	for _, e := range trainer.Programs.State.Entries {
		if e.Role <= step.Total {
			t, err := trainer.Mesh.Read(e)
			if err != nil {
				return 0, 0, err
			}
			hash.Write(t.Data)
		}
	}
	return hash.Sum64(), elapsed, nil
}

// fillRandomly makes a batch of numbers from [0, 1), or for whole numbers of 0 and 1, which any class or index allows.
func fillRandomly(slot []byte, phase *step.Phase) {
	for _, field := range phase.Fields {
		values, key := make([]float32, phase.Sizes[0]*field.Type.Shape.Size()), random.Seed(0).Named(field.Name)
		for i := range values {
			if values[i] = key.Float32(i); !field.Type.DType.IsFloat() {
				values[i] *= 2
			}
		}
		tensor.Convert(tensor.Tensor{Type: field.Type, Data: slot[field.Offset:][:len(values)*field.Type.DType.Size()]}, tensor.Of(values))
	}
}
