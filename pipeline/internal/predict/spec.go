package predict

import (
	"fmt"
	"path/filepath"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Spec is the predict section.
type Spec struct {
	schema.Place
	Save      string              `spec:"save" doc:"A .npy, .npz, .csv, .tif or .nii.gz file, or a folder for a PNG or a NIfTI file of each sample. A relative path starts at the run folder."`
	Ops       stages.Ops          `spec:"ops" doc:"Applied to each sample's field output before it is saved. With several outputs, an op's field may name another."`
	Weights   Weights             `spec:"weights" doc:"best, last or a path. Default: those that the run chose, which are those of restore_best, else the best checkpoint, else the last."`
	Tile      *Tile               `spec:"tile" doc:"Predicts large images and volumes piece by piece."`
	Outputs   schema.List[string] `spec:"outputs" doc:"The layers to save, each under its name. Default: the last."`
	Flips     schema.List[int]    `spec:"flips" min:"0" doc:"Axes of a sample. The prediction is the mean over each combination of their flips."`
	Ensemble  bool                `spec:"ensemble" default:"false" doc:"With train.folds, also saves the mean of all folds' predictions, at the top of the run."`
	Unscale   string              `spec:"unscale" doc:"A target of data.train. Its rescale and normalize are undone on the output, which is then in the target's first units."`
	Benchmark bool                `spec:"benchmark" doc:"Warms up, then measures throughput and latency."`
}

// Tile cuts images or volumes into pieces, which the model takes one at a time.
type Tile struct {
	schema.Place
	Size    schema.Size `spec:"size,required" min:"1" max:"65536" doc:"The size of the model's input. If the output is smaller, as with valid padding, it covers the middle of the tile."`
	Overlap schema.Size `spec:"overlap" min:"0" doc:"How far the outputs of neighbours overlap."`
	Blend   string      `spec:"blend" default:"nearest" enum:"nearest,gaussian" doc:"Whether a pixel comes from the tile with the nearest centre, or is a mean that weighs each tile by a Gaussian of an eighth of its size."`
}

// Weights chooses the weights to predict with.
type Weights struct {
	Choice Choice
	Path   schema.Path
}

// Forms implements schema.Union.
func (w *Weights) Forms() []any { return []any{&w.Choice, &w.Path} }

// Choice names weights of the run itself.
type Choice string

// The choices.
const (
	Best Choice = "best"
	Last Choice = "last"
)

func (Choice) Choices() []string { return []string{string(Best), string(Last)} }

func (c *Choice) UnmarshalText(text []byte) error {
	if *c = Choice(text); *c != Best && *c != Last {
		*c = ""
		return fmt.Errorf("%q is neither best nor last", text)
	}
	return nil
}

// Path gives where the predictions go.
func (s *Spec) Path(f folder.Folder) string {
	if filepath.IsAbs(s.Save) {
		return s.Save
	}
	return f.Path(s.Save)
}
