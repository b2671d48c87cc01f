package op

import (
	"slices"

	"github.com/pipe/pipe/schema"
)

func (t *Target) setFields(names []string) { t.Field = names }
func (c *Chance) disable()                 { c.Probability = 0 }

// Prune changes ops, in place, so that they make only some fields and draw no random numbers. It gives those that are left,
// and the fields that they need.
func Prune(uses []Use, wanted []string) (ops []schema.Component[Op], needed []string) {
	needed = slices.Clone(wanted)
	for _, u := range slices.Backward(uses) {
		made := slices.DeleteFunc(slices.Clone(u.Writes()), func(name string) bool { return !slices.Contains(needed, name) })
		_, joint := u.Value.(interface{ joint() })
		if len(made) == 0 || joint && u.Value.traits()&isRandom != 0 { // An augmentation from Go has no way not to act.
			continue
		}
		needed = slices.DeleteFunc(needed, func(name string) bool { return slices.Contains(made, name) })
		for _, result := range made {
			for _, name := range u.Reads(result) {
				if !slices.Contains(needed, name) {
					needed = append(needed, name)
				}
			}
		}
		if joint || intoOf(u.Value) != "" {
			made = u.Targets
		}
		ops = slices.Insert(ops, 0, withoutDraws(u.Component, made)...)
	}
	return ops, needed
}

// withoutDraws gives what stands for an op on some fields. A random op that keeps the shape never acts, and a random crop
// takes the middle.
func withoutDraws(o schema.Component[Op], fields []string) []schema.Component[Op] {
	switch random := o.Value.(type) {
	case *randomCrop:
		o.Kind, o.Value = "crop_or_pad", &cropOrPad{Size: random.Size, Padding: random.Padding}
	case *randomResizedCrop:
		size, crop := schema.Size{random.Size.H, random.Size.W}, o
		o.Kind, o.Value = "resize", &resize{Size: size, Method: "bilinear", KeepAspect: true, Target: Target{fields}}
		crop.Kind, crop.Value = "crop_or_pad", &cropOrPad{Size: size, Target: Target{fields}}
		return []schema.Component[Op]{o, crop}
	case interface{ disable() }:
		random.disable()
	}
	o.Value.(interface{ setFields([]string) }).setFields(fields)
	return []schema.Component[Op]{o}
}
