package stages

import (
	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/schema"
)

type filter struct {
	Expr expr.Expr `spec:"expr,required" doc:"A condition on a sample's fields, such as label < 5."`
}

func (f *filter) compile(c *compiler, at schema.Place) {
	if c.dataset.batchSize > 0 {
		c.faults.Errorf(at, "filter judges single samples; move it before batch")
		return
	}
	c.dropUnreadable()
	if test := c.ops.CompileCondition(&f.Expr, at.At("expr")); test.Out != nil {
		c.dataset.plan.Filter(test, c.ops.RandomOps == 0, c.maxDropped())
		c.addQueue(0)
	}
	c.ops.LoosenRanges()
	c.forgetLength()
}
