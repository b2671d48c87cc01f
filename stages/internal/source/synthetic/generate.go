package synthetic

import (
	"context"
	"math"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

type generate struct {
	Count  int                        `spec:"count,required" min:"1" doc:"Number of samples."`
	Fields schema.Map[generatedField] `spec:"fields,required" doc:"What each sample holds."`
}

type generatedField struct {
	Shape schema.List[int]       `spec:"shape" default:"[]" min:"1" doc:"Shape of one sample's tensor."`
	DType tensor.DType           `spec:"dtype" default:"float32" doc:"Type of its elements."`
	Fill  schema.Component[Fill] `spec:"fill" default:"zeros" doc:"Its values."`
}

func (g *generate) Open(env source.Env) source.Source {
	if len(g.Fields) == 0 {
		env.Faults.Errorf(env.Place.At("fields"), "generate needs a field, such as {x: {shape: [8], fill: normal}}")
		return nil
	}
	s, ok := &generated{info: source.Info{Len: g.Count, Ranges: map[string]sample.Range{}}}, true
	for _, f := range g.Fields {
		t := tensor.Type{DType: f.Value.DType, Shape: tensor.Shape(f.Value.Shape)}
		err := source.CheckSampleSize(t)
		if err == nil {
			err = f.Value.Fill.Value.check(t.DType, g.Count)
		}
		if err != nil {
			env.Faults.Errorf(f.Place, "field %q: %v", f.Name, err)
			ok = false
		}
		if u, is := f.Value.Fill.Value.(*uniform); is && !t.DType.IsFloat() && u.Low > -1 && u.High <= 1 {
			env.Faults.NamedWarnf(warning.CoarseFill, f.Place, "field %q is %v, which cannot tell values between %v and %v apart; use the fill integers", f.Name, t.DType, u.Low, u.High)
		}
		field := sample.Field{Name: f.Name, Type: t}
		s.info.Fields = append(s.info.Fields, field)
		// A generated picture stands in for real ones, so it keeps the range of its type.
		if r := f.Value.Fill.Value.values(g.Count); r.Known() && sample.RangeOf(field).Basis != sample.Pixels {
			if r = r.Clamped(sample.Limits(t.DType)); !t.DType.IsFloat() {
				r = r.Between(math.Trunc(r.Low), math.Trunc(r.High))
			}
			s.info.Ranges[f.Name] = r
		}
		s.fills = append(s.fills, f.Value.Fill.Value)
		s.keys = append(s.keys, env.Key.Named(f.Name))
	}
	if !ok {
		return nil
	}
	return s
}

// generated needs no state for reading, so it is its own reader. Its samples are the same in every pass.
type generated struct {
	info  source.Info
	fills []Fill
	keys  []random.Key
}

func (g *generated) Info() source.Info                                { return g.info }
func (g *generated) NewReader(context.Context) (source.Reader, error) { return g, nil }
func (g *generated) Close() error                                     { return nil }

func (g *generated) Read(at source.Address, into *sample.Sample) error {
	for i, field := range g.info.Fields {
		if buffer := &into.Fields[i]; !buffer.Unwanted {
			g.fills[i].write(buffer.Make(field.Type), at.Index, g.keys[i].With(at.Index))
		}
	}
	return nil
}
