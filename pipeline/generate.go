package pipeline

import (
	"context"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/generate"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/spec"
)

// Generate continues a text with the language model of the run in dir. It takes the run's tokenizer and the weights that
// the run would predict with, and reads none of its data.
func Generate(ctx context.Context, dir string, g GenerateOptions, o Options) (*Generated, error) {
	return infer.Generate(ctx, folder.Folder(dir), g, spec.Options(o))
}

type (
	// GenerateOptions hold the Prompt and the most Tokens to add to it. A Temperature of 0 takes the likeliest token;
	// otherwise tokens are drawn by the Seed, from the TopK likeliest if that is set. A Stream gets the text as it is made.
	GenerateOptions = generate.Options
	// Generated is the Text, which starts with the prompt, and the new Tokens.
	Generated = generate.Text
)
