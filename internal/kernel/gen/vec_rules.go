package main

// rule is an optimizer. It updates its slots, and gives the weights that follow w under the gradient g.
type rule struct {
	name string
	emit func(c ruleOps, w, g value) value
}

const ruleSignature = "(w, gradient, slot0, slot1 []float32, rate, scale, decay, beta1, oneMinusBeta1, oneMinusBeta2, epsilon float32)"

var ruleSlices = []string{"w", "gradient", "slot0", "slot1"}

// ruleOps is one step of a rule's loop. It reaches the parameters of ruleSignature by name.
type ruleOps struct {
	vectorMath
	scalar, read func(name string) value
	write        func(name string, v value)
}

var rules = []rule{
	{"sgd", func(c ruleOps, w, g value) value { return c.subMul(w, c.scalar("rate"), g) }},
	{"momentum", func(c ruleOps, w, g value) value { return c.add(w, c.velocity("slot0", g)) }},
	{"nesterov", func(c ruleOps, w, g value) value { return c.add(w, c.momentumStep(c.velocity("slot0", g), g)) }},
	{"adam", func(c ruleOps, w, g value) value {
		mean, square := c.average("slot0", g, "oneMinusBeta1"), c.average("slot1", c.mul(g, g), "oneMinusBeta2")
		return c.subMul(w, c.scalar("rate"), c.div(mean, c.add(c.sqrt(square), c.scalar("epsilon"))))
	}},
	{"rmsProp", func(c ruleOps, w, g value) value {
		square := c.average("slot0", c.mul(g, g), "oneMinusBeta2")
		return c.subMul(w, c.scalar("rate"), c.div(g, c.sqrt(c.add(square, c.scalar("epsilon")))))
	}},
}

// update scales the gradient, decays the weights, and applies the rule.
func (r rule) update(c ruleOps) {
	w, g := c.read("w"), c.mul(c.read("gradient"), c.scalar("scale"))
	c.write("w", r.emit(c, c.subMul(w, c.scalar("decay"), w), g))
}

// momentumStep is beta1·v - rate·g.
func (c ruleOps) momentumStep(v, g value) value {
	return c.subMul(c.mul(c.scalar("beta1"), v), c.scalar("rate"), g)
}

// velocity applies momentumStep to a slot, and returns its new value.
func (c ruleOps) velocity(slot string, g value) value {
	v := c.momentumStep(c.read(slot), g)
	c.write(slot, v)
	return v
}

// average moves a slot part of the way to x, and gives its new value.
func (c ruleOps) average(slot string, x value, part string) value {
	old := c.read(slot)
	mean := c.mulAdd(c.scalar(part), c.sub(x, old), old)
	c.write(slot, mean)
	return mean
}
