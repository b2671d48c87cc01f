package op

import (
	"slices"

	"github.com/pipe/pipe/stages/internal/sample"
)

// isVolume reports whether a field's first three axes are space. Those of a field of four axes are. A field of three is an
// image, unless it is the mask of a volume, or the argmax of one.
func (c *Compiler) isVolume(f sample.Field) bool {
	return len(f.Type.Shape) == 4 || len(f.Type.Shape) == 3 && slices.Contains(c.volumes, f.Name)
}

// noteVolumes finds the fields that have one value for each voxel of another.
func (c *Compiler) noteVolumes() {
	for _, f := range c.Fields {
		covered := func(g sample.Field) bool { return len(g.Type.Shape) == 4 && g.Type.Shape[:3].Equal(f.Type.Shape) }
		if !c.isVolume(f) && slices.ContainsFunc(c.Fields, covered) {
			c.volumes = append(c.volumes, f.Name)
		}
	}
}

// followVolume notes whether an op has left a field of three axes that is a volume.
func (c *Compiler) followVolume(op Op, wasVolume bool, in, out sample.Field) {
	c.volumes = slices.DeleteFunc(slices.Clone(c.volumes), func(name string) bool { return name == out.Name })
	_, dropsChannels := op.(*argmax)
	sameAxes := len(in.Type.Shape) == 3 || len(in.Type.Shape) == 4 && (dropsChannels || in.Type.Shape[:3].Equal(out.Type.Shape))
	if wasVolume && sameAxes && len(out.Type.Shape) == 3 {
		c.volumes = append(c.volumes, out.Name)
	}
}
