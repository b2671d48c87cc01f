package pipeline

import (
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
)

// Export writes the model of the run in dir to an ONNX file, for inference in float32 on batches of any size. It takes
// the weights that the run would predict with, and reads none of its data.
func Export(dir, file string, o Options) (*Exported, error) {
	return infer.Export(folder.Folder(dir), file, spec.Options(o), false)
}

// ExportWithPreprocessing is [Export] for a file that takes decoded pixels or a table's columns, and gives what
// [Model.Predict] does. The result lists whatever it LeftOut.
func ExportWithPreprocessing(dir, file string, o Options) (*Exported, error) {
	return infer.Export(folder.Folder(dir), file, spec.Options(o), true)
}

// Exported describes what [Export] wrote: the File, the Weights that went into it, its Inputs and its OutputShape.
// The shapes have no batch axis.
type Exported = result.Exported
