package infer

import (
	"cmp"
	"context"
	"errors"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/generate"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// Generate continues a text with the model of the run in dir, and the weights that the run would predict with.
func Generate(ctx context.Context, dir folder.Folder, g generate.Options, o spec.Options) (_ *generate.Text, err error) {
	if err := g.Check(); err != nil {
		return nil, err
	}
	var faults schema.Faults
	m, signature, err := open(dir, o, &faults)
	if err = cmp.Or(err, result.ErrorOf(&faults)); err != nil {
		return nil, err
	}
	tokenizers, err := tokenizer.Stored(ctx, string(dir))
	if err != nil {
		return nil, err
	}
	if len(tokenizers) == 0 {
		return nil, usage.Errorf("the run in %s has no tokenizer; train on a text source, as pipe init text does", dir)
	}
	job := generate.Job{Tokenizer: tokenizers[0].Tokenizer, Log: cmp.Or(o.Logger, hclog.NewNullLogger())}
	// Of all that a model may have learned from, only the source text adds no special tokens.
	job.Specials = len(m.Network.Manifests()) > 0 || !m.Spec.Reads(step.Train, "text")
	if job.Model, err = generate.NewModel(m.Network, result.TypesOf(signature.Trained()), job.Tokenizer.Size()); err != nil {
		return nil, err
	}
	job.Load = func(store func(*model.Weight, tensor.Tensor) error) error {
		_, err := m.loadWeights(ctx, store)
		return err
	}

	set, err := m.openDevice(o)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, set.Close()) }()
	job.Device = set[0].(device.Device)
	return job.Run(ctx, g)
}
