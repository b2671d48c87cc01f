package stages

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/flow"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Env is what a dataset takes from the rest of its spec.
type Env struct {
	Name string // random draws depend on it; the dataset named "train" is the one that values are measured on
	Seed int64
	// Train is the training set, when another is compiled. Its measured values are used, and so is
	// its source, by the held-out Part.
	Train *Dataset
	Part  Part
}

// compiler holds what is known after the stages so far. Its Dataset is of use only if no fault was found.
type compiler struct {
	*Dataset
	spec   *Spec
	env    Env
	faults *schema.Faults
	ops    op.Compiler
	rest   []schema.Component[stage] // after the current one

	trainFailed  bool // a missing training set is explained by a fault already
	streamed     bool // the source can only be read in order
	unreadable   bool // samples that cannot be read have yet to be dropped
	shuffles     int
	shuffled     bool      // the order changes with each pass, and no repeat has followed
	random       []written // the ops and shuffles since the last cache that change with each pass
	samplesAhead int       // asked for by prefetches before batch
}

// written is a stage or an op, for a later one to warn of.
type written struct {
	at   schema.Place
	kind string
}

// Compile checks a dataset from its files' headers on, and reports every fault. After an error it returns nil.
func Compile(spec *Spec, env Env, faults *schema.Faults) *Dataset {
	before := len(faults.Errors())
	c := &compiler{Dataset: &Dataset{train: env.Train, source: spec.Source}, spec: spec, env: env, faults: faults}
	c.trainFailed = env.Train == nil && before > 0
	found := c.openSource()
	for i, s := range spec.Stages {
		c.rest = spec.Stages[i+1:]
		c.compileStage(s)
	}
	c.dropUnreadable()
	c.finishPrefetch()
	c.warnOfLeak()
	c.matchMoments()
	// The count alone would miss a fault in an anchor that another dataset has reported.
	if !found || spec.Broken() || len(faults.Errors()) > before || c.ops.Failed() {
		return nil
	}
	return c.Dataset
}

func (c *compiler) compileStage(s schema.Component[stage]) {
	had := c.length
	switch s.Value.(type) {
	case *mapStage, *mapAndBatch: // Their ops are checked one by one.
	case nil:
		c.length = Unknown
		c.ops.Forget()
		return
	default:
		if s.Broken() {
			c.length = Unknown
			return
		}
	}
	s.Value.compile(c, s.Place)
	if c.length == 0 && had != 0 {
		c.faults.Errorf(s.Place, "%s leaves nothing of the %d elements that reach it", s.Kind, had)
	}
}

var orSplit = map[string]string{"validation": "; or set train.validation_split"}

// openSource starts the plan, with a source of no fields if there is none to be had.
func (c *compiler) openSource() (found bool) {
	setup := flow.Setup{Name: c.env.Name, Kind: c.spec.Source.Kind, Key: c.key("ops"), Fuse: c.spec.Fuse}
	switch given := c.spec.Source; {
	case c.env.Part.HeldOut && given.Kind != "":
		c.faults.Errorf(given.Place, "data.%s takes its samples from data.train, because of validation_split or folds; remove its source", c.env.Name)
	case c.env.Part.HeldOut && c.train != nil:
		c.source, setup.Kind, setup.Source = c.train.source, c.train.plan.Kind, c.train.plan.Source
	case c.env.Part.HeldOut && c.trainFailed || given.Broken():
	case given.Value == nil:
		c.faults.Errorf(c.spec.Place, "data.%s needs a source, such as {arrays: {x: data.npy}}%s", c.env.Name, orSplit[c.env.Name])
	default:
		env := source.Env{Place: given.Place, Faults: c.faults, Key: c.key("source"), Seed: c.env.Seed}
		env.Training = c.env.Name == "train" || c.trainFailed
		if c.train != nil {
			env.Classes, env.Train = c.train.info.Classes, c.train.plan.Source
		}
		setup.Source = given.Value.Open(context.Background(), env)
	}
	if found = setup.Source != nil; !found {
		setup.Source = missingSource{}
	}
	c.plan, c.info = flow.NewPlan(setup), setup.Source.Info()
	c.ops = op.Compiler{Faults: c.faults, Fields: c.info.Fields}
	_, c.streamed = setup.Source.(source.Stream)
	c.length, c.unreadable = c.info.Len, c.info.SkipErrors
	c.selectPart()
	if c.info.Kept != nil {
		c.plan.Select("missing: skip", c.info.Kept)
		c.thin()
	}
	return found
}

// missingSource lets the stages be checked without one.
type missingSource struct{ source.Source }

func (missingSource) Info() source.Info { return source.Info{Len: Unknown} }

// key is the root of one kind of draw in this dataset.
func (c *compiler) key(purpose string) random.Key {
	return random.Seed(c.env.Seed).Named("data").Named(c.env.Name).Named(purpose)
}

// dropUnreadable is called before each stage that needs values. The stages before the first of those
// work on indices alone, and so count unreadable samples too.
func (c *compiler) dropUnreadable() {
	if !c.unreadable {
		return
	}
	piledUp := slices.ContainsFunc(c.rest, func(s schema.Component[stage]) bool { return s.Kind == "shuffle" })
	c.plan.DropUnreadable(!piledUp, c.patience())
	c.unreadable = false
	c.thin()
}

// thin notes that some elements may have been dropped.
func (c *compiler) thin() {
	if c.length != Endless {
		c.length = Unknown
	}
}

// patience is how many samples in a row an endless stream may drop before it is taken to keep none.
func (c *compiler) patience() int {
	if c.length != Endless {
		return 0
	}
	return max(1_000_000, 4*c.info.Len)
}

// needEnd refuses a stage that has to see the whole of a pass, where there is no end to it.
func (c *compiler) needEnd(at schema.Place, what, fix string) {
	if c.length == Endless {
		c.faults.Errorf(at, "%s needs a whole pass, but an earlier repeat never ends; %s", what, fix)
	}
}

// indexBytes is about what a stage that reorders or selects a whole pass holds for each element.
const indexBytes = 32

// needRoom keeps a stage from running where what it holds for each element of a pass could never fit.
func (c *compiler) needRoom(what string, bytes int, fix string) {
	if err := sample.CheckRoom(c.length, bytes); err != nil && c.tooLarge == nil {
		c.tooLarge = fmt.Errorf("data.%s: %s: %w; %s", c.env.Name, what, err, fix)
	}
}
