package pipeline

import (
	"context"
	"iter"

	"github.com/pipe/pipe/pipeline/internal/peek"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
)

// CompileData is [CompileText] for a spec that only feeds [Plan.Batches]. Such a spec can have a split and any of the
// datasets without having a model. If text is nil, the spec is read from the path. The plan cannot be run or explained.
func CompileData(path string, text []byte, o Options) (*Plan, error) {
	r, err := spec.NewRequest(path, spec.Options(o))
	if err != nil {
		return nil, err
	}
	r.Text, r.Scope = text, spec.DataAndSplit
	return newPlan(r.Compile())
}

func (p *Plan) checkWhole() error {
	if p.plan.Request.Scope != spec.WholeSpec {
		return usage.Errorf("a plan from CompileData only gives Batches; use Compile or CompileText")
	}
	return nil
}

// Batches gives one pass over a dataset, for a training loop of your own. The dataset is train, validation, test or
// predict. Passes count from 0, and each has its own shuffle and random ops: pass 0 holds the batches that a run reads
// first, with the same measured values and the same split. With train.folds, that is the split of the first fold.
// The loop decides how much to read, so train.steps_per_epoch and train.validation_batches do not apply.
//
// An Element, with its slices and the memory of its fields, is valid until the loop's body has finished with it, and
// is then filled again. The body may change the values. To keep a field, call its Clone method or [Values].
//
// Each loop starts the dataset's workers, and has waited for them when it ends, also after a break or a panic. An error,
// which is ctx's if that ends, is the last thing that a loop gets. Loops may be nested. No device is opened.
func (p *Plan) Batches(ctx context.Context, dataset string, pass int) iter.Seq2[Element, error] {
	return peek.Batches(ctx, p.plan, dataset, pass)
}
