package model

import (
	"fmt"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/schema"
)

// unet is the net of Ronneberger, Fischer and Brox (2015). Its parts are added as the 2-D kinds of layer, and take the
// number of their axes from the input when they are built.
type unet struct {
	Classes int                  `spec:"classes,required" min:"1" doc:"Channels of the output."`
	Filters []int                `spec:"filters" default:"[64, 128, 256, 512, 1024]" min:"1" doc:"Channels at each level, from the top."`
	Padding padding[schema.Size] `spec:"padding" default:"valid" doc:"The padding of the 3×3 convolutions."`
	Dropout float64              `spec:"dropout" min:"0" below:"1" doc:"The rate of dropout after the deepest level."`
	Norm    string               `spec:"norm" default:"none" enum:"none,batch,group,instance" doc:"Goes between each 3×3 convolution and its ReLU. Groups number 32, or the largest power of 2 that divides the channels."`
	single
}

func (u *unet) Check(faults *schema.Faults) {
	if len(u.Filters) == 0 {
		faults.Errorf(u.At("filters"), "filters is empty; give the channels of each level, such as [16, 32, 64]")
	}
}

func (u *unet) expand(s *scope) {
	deepest, twice := len(u.Filters)-1, schema.Size{2}
	var skips []reference
	for i, filters := range u.Filters {
		u.level(s, fmt.Sprint("enc", i), filters)
		if i < deepest {
			skips = append(skips, s.last)
			s.addPart(u.Place, "max_pool2d", fmt.Sprintf("enc%d.pool", i), &maxPool[schema.Size]{pool[schema.Size]{Size: twice}})
		}
	}
	if u.Dropout > 0 {
		s.addPart(u.Place, "dropout", "dropout", &dropout{Rate: u.Dropout})
	}
	for i := range deepest {
		level, filters := fmt.Sprint("dec", i), u.Filters[deepest-1-i]
		up := &convTranspose[schema.Size]{Filters: filters, Kernel: twice, Stride: twice, weighted: weighted{"relu", true, "he_normal"}}
		s.addPart(u.Place, "conv2d_transpose", level+".up", up)
		s.addPart(u.Place, "concat", level+".concat", &joinSkip{skip: skips[deepest-1-i]})
		u.level(s, level, filters)
	}
	s.addPart(u.Place, "conv2d", "head", newConv(u.Classes, 1, padding[schema.Size]{}, weighted{"", true, "glorot_uniform"}))
}

func (u *unet) level(s *scope, level string, filters int) {
	for i := range 2 {
		name := func(part string) string { return fmt.Sprint(level, ".", part, i) }
		conv := newConv(filters, 3, u.Padding, weighted{"", true, "he_normal"})
		s.addPart(u.Place, "conv2d", name("conv"), conv)
		switch u.Norm {
		case "batch":
			s.addPart(u.Place, "batch_norm", name("norm"), &batchNorm{Momentum: 0.99, Epsilon: 1e-3})
		case "group":
			s.addPart(u.Place, "group_norm", name("norm"), &groupNorm{Groups: min(32, filters&-filters), Epsilon: 1e-3})
		case "instance":
			s.addPart(u.Place, "instance_norm", name("norm"), &instanceNorm{Epsilon: 1e-3})
		default:
			conv.Activation = "relu"
			continue
		}
		s.addPart(u.Place, "activation", name("relu"), &activation{Function: "relu"})
	}
}

// joinSkip joins the layer before it with the middle of a larger, earlier one.
type joinSkip struct {
	named
	skip reference
}

func (j *joinSkip) reads(s *scope) []reference { return []reference{s.last, j.skip} }

func (j *joinSkip) build(_ *builder, in []node) (node, error) {
	skip, err := cropCentre(in[1], in[0].Shape[1:len(in[0].Shape)-1])
	if err != nil {
		return nil, err
	}
	return autodiff.Concat(-1, in[0], skip), nil
}
