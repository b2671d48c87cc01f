package pipeline

import (
	"context"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/serve"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/schema"
)

// ServeOptions say where and how a model is served. The zero value is ready to use.
type ServeOptions struct {
	// Listen is the address. Default: 127.0.0.1:8080.
	Listen string
	// MaxBatch is the most samples that run together, and MaxBody the size of the largest request. Defaults: 32 and 32MB.
	MaxBatch int
	MaxBody  schema.Bytes
	// Token, if set, is the bearer token that every request but the server's health checks must have.
	Token string
	// Version is what the server says of itself.
	Version string
	// Ready is called with the address, once requests are taken.
	Ready func(address string)
}

// Serve answers HTTP requests with the model of the run in dir: those of the Open Inference Protocol, and POST /predict.
// When ctx ends, it finishes the requests under way, and returns nil.
func Serve(ctx context.Context, dir string, s ServeOptions, o Options) error {
	return serve.Serve(ctx, folder.Folder(dir), spec.Options(o), serve.Options(s))
}
