package infer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/pipeline/internal/engine"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/predict"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Limits bound the work of a Loaded model. The zero value has none but the batch's.
type Limits struct {
	MaxBatch int // default: 32
	// MostBytes bounds what all large calls together may decode at once, and the activations of a batch.
	MostBytes int
	// OnBatch is told the size of each batch that has run.
	OnBatch func(samples int)
}

// Loaded is a stored run whose model is on a device. That of a cross-validation has the model of each fold. Any number of
// goroutines may use it.
type Loaded struct {
	limits  Limits
	devices devices.Set
	members []*member
	closing sync.Once
	room    *semaphore.Weighted // counts the bytes that calls may yet decode
}

// member is one trained model, with its preprocessing.
type member struct {
	model      *Model
	signature  *result.Signature
	inputs     []result.FieldType // the fields that the model reads
	section    predict.Spec
	tokenizers []tokenizer.Named
	engine     *engine.Engine
	building   sync.Mutex // guards the model's layers

	intake    *stages.Intake
	intakeErr error // why there is none
}

// Load reads the run in dir, with the weights that it would predict with. It reads none of the run's data.
func Load(ctx context.Context, dir folder.Folder, o spec.Options, limits Limits) (_ *Loaded, err error) {
	if limits.MaxBatch = cmp.Or(limits.MaxBatch, 32); limits.MaxBatch < 0 {
		return nil, usage.Errorf("a batch cannot have %d samples", limits.MaxBatch)
	}
	l, dirs := &Loaded{limits: limits, room: semaphore.NewWeighted(int64(limits.MostBytes))}, []folder.Folder{dir}
	defer func() {
		if err != nil {
			err = errors.Join(err, l.Close())
		}
	}()
	if dir.Has("fold-0") {
		if dirs, err = foldsOf(dir); err != nil {
			return nil, err
		}
	}
	for _, dir := range dirs {
		m, err := readMember(ctx, dir, o)
		if err != nil {
			return nil, err
		}
		if len(l.members) > 0 && !slices.Equal(m.signature.Classes, l.members[0].signature.Classes) {
			return nil, usage.Errorf("the folds were trained on different classes, so their predictions cannot be averaged; name one, such as %s", dirs[0])
		}
		if err := l.start(ctx, m, o); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func foldsOf(dir folder.Folder) (folds []folder.Folder, _ error) {
	summary, err := result.ReadSummary(dir)
	if err != nil {
		return nil, err
	}
	if summary == nil || summary.Status != result.Completed {
		return nil, usage.Errorf("the folds in %s have not all been trained; finish the run with --resume, or name one, such as %s", dir, dir.Fold(0))
	}
	for i := range summary.Folds {
		folds = append(folds, dir.Fold(i))
	}
	return folds, nil
}

// start puts a member on the device.
func (l *Loaded) start(ctx context.Context, m *member, o spec.Options) (err error) {
	if l.devices == nil {
		if l.devices, err = m.model.openDevice(o); err != nil {
			return err
		}
	}
	c := engine.Config{
		Model: m.model.Network, Building: &m.building, Outputs: m.model.Plan.OutputLayers(new(schema.Faults)),
		Device: l.devices[0].(device.Device), Half: m.model.Spec.Device.For(l.devices[0].Info().Kind).Half(),
		MaxBatch: l.limits.MaxBatch, MostBytes: l.limits.MostBytes, OnBatch: l.limits.OnBatch,
	}
	for _, input := range m.inputs {
		c.Inputs = append(c.Inputs, input.Name)
	}
	if m.engine, err = engine.New(c); err != nil {
		return err
	}
	l.members = append(l.members, m)
	_, err = m.model.loadWeights(ctx, m.engine.Store)
	return err
}

// Close frees the device.
func (l *Loaded) Close() (err error) {
	l.closing.Do(func() {
		for _, m := range l.members {
			m.engine.Close()
		}
		err = l.devices.Close()
	})
	return err
}

func readMember(ctx context.Context, dir folder.Folder, o spec.Options) (_ *member, err error) {
	var faults schema.Faults
	m := new(member)
	if m.model, m.signature, err = open(dir, o, &faults); err != nil {
		return nil, err
	}
	if m.inputs = m.model.inputsOf(m.signature, &faults); len(faults.Errors()) > 0 {
		return nil, result.ErrorOf(&faults)
	}
	if len(m.inputs) == 0 {
		return nil, usage.Errorf("the model in %s reads no field, so there is nothing to predict from", dir)
	}
	if m.tokenizers, err = tokenizer.Stored(ctx, string(dir)); err != nil {
		return nil, err
	}
	m.intake, m.intakeErr = m.model.intake(m.signature, m.inputs, m.tokenizers)
	m.section = m.model.predictSection(m.signature, m.intake)
	return m, nil
}

// Name is the run's.
func (l *Loaded) Name() string { return l.members[0].model.Spec.Name }
