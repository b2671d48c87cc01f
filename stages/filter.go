package stages

import (
	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/schema"
)

type filter struct {
	Expr expr.Expr `spec:"expr,required" doc:"A condition on a sample's fields, such as label < 5."`
}

func (f *filter) compile(c *compiler, at schema.Place) {
	if c.batchSize > 0 {
		c.faults.Errorf(at, "filter judges single samples; move it before batch")
		return
	}
	c.dropUnreadable()
	if test := c.ops.Test(&f.Expr, at.At("expr")); test.Out != nil {
		c.plan.Filter(test, c.ops.Draws == 0, c.patience())
		c.runApart(0)
	}
	c.thin()
}
