package stages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Env is what a dataset takes from the rest of its spec.
type Env struct {
	Name string // random draws depend on it; the dataset named "train" is the one that values are measured on
	Seed int64
	// Train is the training set, when another is compiled. Its measured values are used, and so is
	// its source, by the held-out Part.
	Train *Dataset
	Part  Part
	// RunFolder, if set, may hold a run of the same spec, whose copies of its tokenizers take the originals' place.
	RunFolder string
}

// compiler holds what is known after the stages so far. Its dataset is valid only if no fault was found.
type compiler struct {
	ctx         context.Context // for reading headers
	dataset     *Dataset
	spec        *Spec
	env         Env
	faults      *schema.Faults
	ops         op.Compiler
	root        random.Key                // of the dataset's draws
	within      enclosure                 // what surrounds a part of a combined source
	laterStages []schema.Component[stage] // the stages after the current one

	trainFailed        bool // the training set is missing because of a fault that has been reported
	streamed           bool // the source can only be read in order
	mustDropUnreadable bool // samples that cannot be read have yet to be dropped
	shuffles           int
	drawingStages      int        // the balance and patches stages so far
	sharesMemory       bool       // the samples are pieces, each of which keeps its whole sample in memory
	shuffled           bool       // the order changes with each pass, and no repeat has followed
	randomStages       []stageRef // the ops and shuffles since the last cache that change with each pass
	samplesAhead       int        // the samples that prefetch stages before batch ask for
}

// stageRef identifies a stage or an op, so that a later stage can warn about it.
type stageRef struct {
	at   schema.Place
	kind string
}

// Compile checks a dataset's source and stages, reading only the headers of its files, and reports every fault.
// After an error it returns nil.
func Compile(spec *Spec, env Env, faults *schema.Faults) *Dataset {
	before := len(faults.Errors())
	c := &compiler{ctx: context.Background(), dataset: &Dataset{train: env.Train, source: spec.Source, tokenizers: env.tokenizers()}, spec: spec, env: env, faults: faults}
	c.trainFailed, c.root = env.Train == nil && before > 0, random.Seed(env.Seed).Named("data").Named(env.Name)
	c.shareRecipes()
	found := c.compileAll()
	c.finishPrefetch()
	c.matchMoments()
	c.ops.WarnOfExtremeGaps(spec.Source.Place)
	// Counting faults is not enough: one in a YAML anchor is reported only for the first dataset that uses the anchor.
	if !found || spec.Broken() || len(faults.Errors()) > before || c.ops.Failed() {
		return nil
	}
	return c.dataset
}

// compileAll compiles the source and the stages, of a dataset or of a part of its source.
func (c *compiler) compileAll() (sourceFound bool) {
	c.laterStages = c.spec.Stages
	sourceFound = c.openSource()
	for i, s := range c.spec.Stages {
		c.laterStages = c.spec.Stages[i+1:]
		c.compileStage(s)
	}
	c.dropUnreadable()
	c.warnOfLeak()
	c.warnOfSharedText()
	c.compareClasses()
	return sourceFound
}

func (c *compiler) compileStage(s schema.Component[stage]) {
	had := c.dataset.length
	switch s.Value.(type) {
	case *mapStage, *mapAndBatch: // Their ops are checked one by one.
	case nil:
		c.dataset.length = Unknown
		c.ops.Forget()
		return
	default:
		if s.Broken() {
			c.dataset.length = Unknown
			return
		}
	}
	if c.within.kind != "" && slices.Contains(batchStages, s.Kind) {
		c.faults.Errorf(s.Place, "a part of %s gives single samples; move %s to the dataset's own stages", c.within.kind, s.Kind)
		c.ops.Forget()
		return
	}
	s.Value.compile(c, s.Place)
	c.dataset.selectivity.note(s.Value)
	if c.dataset.length == 0 && had != 0 {
		c.faults.Errorf(s.Place, "%s leaves nothing of the %d elements that reach it", s.Kind, had)
	}
}

// defaultField gives the field that a stage works on if it names none. After a fault it gives nil.
func (c *compiler) defaultField(at schema.Place, kind string) []string {
	names := sample.Names(c.ops.Fields)
	if field := op.DefaultField(names); field >= 0 {
		return []string{names[field]}
	}
	c.faults.Errorf(at, "%s needs the option field, since none of %s is named image or x", kind, strings.Join(names, ", "))
	return nil
}

// key is the root of one kind of draw in this dataset.
func (c *compiler) key(purpose string) random.Key { return c.root.Named(purpose) }

// stageKey is the root of the current stage's own draws.
func (c *compiler) stageKey(kind string) random.Key {
	c.drawingStages++
	return c.key(kind).With(c.drawingStages)
}

// dropUnreadable is called before each stage that needs values. The stages before the first of those
// work on indices alone, and so count unreadable samples too.
func (c *compiler) dropUnreadable() {
	if !c.mustDropUnreadable {
		return
	}
	c.dataset.plan.DropUnreadable(!c.heldLater(), c.maxDropped())
	c.mustDropUnreadable = false
	c.forgetLength()
}

// heldLater reports whether a stage from the current one on holds many elements at once, which should carry no values.
func (c *compiler) heldLater() bool {
	return c.within.heldLater || hasStage(c.laterStages, "shuffle") || c.balancedLater()
}

func (c *compiler) balancedLater() bool {
	fromHere := c.spec.Stages[max(len(c.spec.Stages)-len(c.laterStages)-1, 0):]
	return c.within.balancedLater || hasStage(fromHere, "balance")
}

func hasStage(stages []schema.Component[stage], kinds ...string) bool {
	return slices.ContainsFunc(stages, func(s schema.Component[stage]) bool { return slices.Contains(kinds, s.Kind) })
}

// forgetLength notes that some elements may have been dropped.
func (c *compiler) forgetLength() {
	if c.dataset.length != Endless {
		c.dataset.length = Unknown
	}
}

// maxDropped is how many consecutive samples an endless stream may drop before that counts as an error.
func (c *compiler) maxDropped() int {
	if c.dataset.length != Endless {
		return 0
	}
	return max(1_000_000, 4*c.dataset.info.Len)
}

// needEnd refuses a stage that has to see a whole pass, if the pass never ends.
func (c *compiler) needEnd(at schema.Place, what, fix string) {
	if c.dataset.length == Endless {
		c.faults.Errorf(at, "%s needs a whole pass, but an earlier repeat never ends; %s", what, fix)
	}
}

// indexBytes is about what a stage that reorders or selects a whole pass holds for each element.
const indexBytes = 32

// needMemory checks a stage that holds some bytes for each element of a pass. If they could never fit on this machine,
// opening the dataset fails. It is not a fault of the spec, which may be meant for a larger machine.
func (c *compiler) needMemory(what string, bytes int, fix string) {
	if err := sample.CheckMemory(c.dataset.length, bytes); err != nil && c.dataset.tooLarge == nil {
		c.dataset.tooLarge = fmt.Errorf("data.%s: %s: %w; %s", c.env.Name, what, err, fix)
	}
}
