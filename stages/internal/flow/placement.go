package flow

import (
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/regrid"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Placed reports whether every sample comes from a file that lies on a grid of its own.
func (p *Plan) Placed() bool {
	if c := p.combined; c != nil && c.zipped {
		return slices.ContainsFunc(c.parts, func(part Plan) bool { return part.Placed() })
	} else if c != nil {
		return !slices.ContainsFunc(c.parts, func(part Plan) bool { return !part.Placed() })
	}
	_, placed := p.Source.(source.Placer)
	return placed
}

// Placement says where the voxels of a sample's file lie in one of its fields.
func (p *Plan) Placement(index int, field string) (regrid.Placement, error) {
	return p.ops.Follow(sample.Index(p.ops.Out, field), func(input string) (regrid.Placement, error) {
		_, joined := p.base.(fromParts)
		switch placer, placed := p.Source.(source.Placer); {
		case placed && !p.Derived():
			return placer.Placement(index, sample.Index(p.Source.Info().Fields, input)), nil
		case !joined:
			return regrid.Placement{}, errors.New("the samples are not whole volumes from files")
		case !p.combined.zipped:
			firsts := p.combined.firsts()
			i := PartOf(firsts, index)
			return p.combined.parts[i].Placement(index-firsts[i], input)
		}
		if lead := &p.combined.parts[p.combined.lead]; sample.Index(lead.ops.Out, input) >= 0 {
			return lead.Placement(index, input)
		}
		return regrid.Placement{}, errors.New("the volumes are not the first part of the zip")
	})
}
