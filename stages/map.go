package stages

import (
	"maps"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/recipe"
)

// Ops is a list of ops in a spec.
type Ops = schema.List[schema.Component[op.Op]]

type mapStage struct {
	Ops     Ops         `spec:"ops,required" doc:"The ops, in order."`
	Workers schema.Auto `spec:"workers" resume:"free" default:"auto" min:"1" max:"4096" doc:"How many samples are worked on at once."`
}

func (m *mapStage) compile(c *compiler, at schema.Place) {
	c.addOps(m.Ops, int(m.Workers), at)
	if !c.spec.Fuse {
		c.materialize()
		c.addQueue(int(m.Workers))
	}
}

// materialize computes the samples of an unfused plan, unless a later balance makes copies that need draws of their own.
func (c *compiler) materialize() {
	if !c.balancedLater() {
		c.dataset.plan.Materialize()
	}
}

type mapAndBatch struct {
	Ops Ops `spec:"ops,required" doc:"The ops, in order."`
	batch
	Workers schema.Auto `spec:"workers" resume:"free" default:"auto" min:"1" max:"4096" doc:"How many samples are worked on at once."`
}

func (m *mapAndBatch) compile(c *compiler, at schema.Place) {
	c.addOps(m.Ops, int(m.Workers), at)
	if m.Size > 0 {
		m.batch.compile(c, at)
	}
}

func (c *compiler) addOps(ops Ops, workers int, at schema.Place) {
	if len(ops) == 0 && at.Broken() {
		c.ops.Forget()
	}
	c.dropUnreadable()
	c.ops.Batched = c.dataset.batchSize > 0
	for i := range ops {
		draws, measured := c.ops.RandomOps, len(c.ops.Moments)
		chain := c.ops.Compile(ops[i : i+1])
		if len(c.ops.Moments) > measured {
			c.dataset.measurements = append(c.dataset.measurements, measurement{moments: c.ops.Moments[measured], plan: c.dataset.plan})
		}
		if c.ops.RandomOps > draws {
			c.randomStages = append(c.randomStages, stageRef{ops[i].Place, ops[i].Kind})
		}
		c.warnOfRemappedLabel(ops[i], chain)
		c.dataset.plan.Map(chain, workers)
	}
	if c.dataset.batchSize > 0 && len(ops) > 0 {
		c.checkStackable(ops[len(ops)-1].Place)
	}
}

// shareRecipes lets preprocess use what it read for the training set, which may be all that is left of the model.
func (c *compiler) shareRecipes() {
	c.dataset.recipes = map[string]recipe.Recipe{}
	if train := c.env.Train; train != nil {
		maps.Copy(c.dataset.recipes, train.recipes)
	}
}
