package model

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

// Weight is a Float32 tensor of the model.
type Weight struct {
	Name      string
	Layer     string
	Shape     tensor.Shape
	Trainable bool
	Place     schema.Place // of its layer

	init      initializer
	key       random.Key
	published *published // takes the place of init, unless it is nil
}

// parameter is a weight that the spec declares, for expressions to use.
type parameter struct {
	Shape []int       `spec:"shape,required" min:"1" doc:"[] for a scalar."`
	Init  initializer `spec:"init" default:"zeros" doc:"The values at the start."`
}

// weight declares one of the layer's trainable tensors.
func (b *builder) weight(part string, init initializer, shape ...int) node {
	return b.declare(b.layer.Name+"."+part, init, b.layer.trainable, shape)
}

// sharedWeight gives a tensor of an earlier layer, or nil if that has declared none of the name. Its gradient is the sum
// over all the layers that use it.
func (b *builder) sharedWeight(layer, part string) node {
	if w := b.net.model.weight(layer + "." + part); w != nil && w.Layer == layer {
		return b.net.Batch.State.Weight(w)
	}
	return nil
}

// declare always gives a node of the shape asked for, so that layers need not check it. A fault waits in b.err.
func (b *builder) declare(name string, init initializer, trainable bool, shape tensor.Shape) node {
	w, t := b.net.model.weight(name), tensor.Type{DType: tensor.Float32, Shape: shape}
	switch err := t.Check(); {
	case err != nil:
		b.err = err
	case w == nil:
		source, err := b.layer.origin.find(name, shape)
		if err != nil {
			b.err = cmp.Or(b.err, err)
			break
		}
		w = &Weight{name, b.layer.Name, shape, trainable, b.layer.place, init, random.Seed(b.net.model.seed).Named("weights").Named(name), source}
		b.net.model.Weights, b.net.model.weights[name] = append(b.net.model.Weights, w), w
		return b.net.Batch.State.Weight(w)
	case w.Layer != b.layer.Name:
		b.err = fmt.Errorf("its weight %s has the name of a parameter; rename one", name)
	case w.Shape.Equal(shape):
		return b.net.Batch.State.Weight(w)
	default:
		b.err = fmt.Errorf("%s would have shape %v, but for other batches it has %v; give the model inputs of one shape", name, shape, w.Shape)
	}
	return b.net.Batch.Graph.Leaf(program.Value{Buffer: &program.Buffer{DType: tensor.Float32}, Shape: shape})
}

func (m *Model) weight(name string) *Weight { return m.weights[name] }

// Initial gives the values of the weight's init. They depend only on the seed and the weight's name.
func (w *Weight) Initial() tensor.Tensor {
	t := tensor.New(tensor.Float32, w.Shape...)
	values, draw := t.Float32s(), initializers[w.init](fans(w.Shape))
	share := max(len(values)/cores.Count()+1, 1<<14)
	var workers sync.WaitGroup
	for first := 0; first < len(values); first += share {
		workers.Go(func() {
			for i := first; i < min(first+share, len(values)); i++ {
				values[i] = float32(draw(2*w.key.Float64(i) - 1))
			}
		})
	}
	workers.Wait()
	return t
}

// fans gives the number of inputs and outputs that meet at each unit, as Keras counts them.
func fans(shape tensor.Shape) (in, out float64) {
	if len(shape) < 2 {
		return float64(shape.Last()), float64(shape.Last())
	}
	return float64(shape.Size() / shape.Last()), float64(shape.Size() / shape[len(shape)-2])
}

// initializer names a distribution of initial weights.
type initializer string

// distribution turns a number that is uniform on [-1, 1) into a weight.
type distribution func(u float64) float64

var initializers = map[initializer]func(in, out float64) distribution{
	"zeros":          func(_, _ float64) distribution { return func(float64) float64 { return 0 } },
	"ones":           func(_, _ float64) distribution { return func(float64) float64 { return 1 } },
	"uniform":        func(_, _ float64) distribution { return uniform(0.05 * 0.05 / 3) },
	"normal":         func(_, _ float64) distribution { return truncatedNormal(0.05 * 0.05) },
	"glorot_uniform": func(in, out float64) distribution { return uniform(2 / (in + out)) },
	"glorot_normal":  func(in, out float64) distribution { return truncatedNormal(2 / (in + out)) },
	"he_uniform":     func(in, _ float64) distribution { return uniform(2 / in) },
	"he_normal":      func(in, _ float64) distribution { return truncatedNormal(2 / in) },
	"lecun_uniform":  func(in, _ float64) distribution { return uniform(1 / in) },
	"lecun_normal":   func(in, _ float64) distribution { return truncatedNormal(1 / in) },
}

func uniform(variance float64) distribution {
	limit := math.Sqrt(3 * variance)
	return func(u float64) float64 { return limit * u }
}

// truncatedNormal is cut at two standard deviations, and widened to keep its variance.
func truncatedNormal(variance float64) distribution {
	const truncatedDeviation = 0.87962566103423978 // the standard deviation of a unit normal cut at ±2
	scale, inside := math.Sqrt(2*variance)/truncatedDeviation, math.Erf(math.Sqrt2)
	return func(u float64) float64 { return scale * math.Erfinv(inside*u) }
}

func (initializer) Choices() []string { return choices(initializers) }

func (i *initializer) UnmarshalText(text []byte) error {
	return choose(i, text, "an initializer", initializers)
}

func choices[K ~string, V any](table map[K]V) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		names = append(names, string(name))
	}
	return names
}

func choose[K ~string, V any](into *K, text []byte, noun string, table map[K]V) error {
	if _, ok := table[K(text)]; !ok {
		return fmt.Errorf("%q is not %s", text, noun)
	}
	*into = K(text)
	return nil
}
