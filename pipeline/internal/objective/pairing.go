package objective

// Pairing is what a loss or a metric compares the last layer with.
type Pairing struct {
	Targets []string // fields, of which the one whose shape fits is meant
	Classes bool     // whether the output is logits of classes, of which each sample or pixel has one
	Ignore  *int
}

// Pairing describes the first loss or metric that compares the last layer with a target.
func (s *Set) Pairing() (Pairing, bool) {
	for _, m := range s.Measures {
		for _, part := range m.parts {
			if c, ok := part.(interface{ pairing() (Pairing, bool) }); ok {
				if pairing, last := c.pairing(); last {
					pairing.Classes = pairing.Classes && !s.lastIsMultiLabel
					return pairing, true
				}
			}
		}
	}
	return Pairing{}, false
}

func (c *targetOptions) pairing() (p Pairing, last bool) {
	return Pairing{Targets: c.targets()}, c.Output == "" || c.Output == "output"
}

func (c *classOptions) pairing() (p Pairing, last bool) {
	p, last = c.targetOptions.pairing()
	p.Classes, p.Ignore = true, c.Ignore
	return p, last
}
