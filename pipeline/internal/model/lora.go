package model

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// LoRA is low-rank adaptation (Hu and others, 2021): a frozen kernel acts as kernel + alpha/rank·a·b, and only a and b train.
type LoRA struct {
	schema.Place
	Rank  int                 `spec:"rank,required" min:"1" doc:"The inner size of each adapter's two matrices."`
	Alpha float64             `spec:"alpha" above:"0" doc:"An adapter's product is scaled by alpha / rank. Default: rank."`
	Match schema.List[string] `spec:"match" doc:"Globs over the kernels to adapt, or their layers. A * also matches dots. Default: attention's query and value."`
}

// The parts of a layer's name that its adapter's matrices have.
const (
	adapterA = "lora_a" // [the kernel's size / its last axis, rank]
	adapterB = "lora_b" // [rank, the kernel's last axis]
)

// Check checks the globs.
func (l *LoRA) Check(faults *schema.Faults) {
	if l.Has("match") && len(l.Match) == 0 {
		faults.Errorf(l.At("match"), "match is empty, so no kernel would be adapted; name some, or remove it")
	}
	for i, glob := range l.Match {
		if _, err := path.Match(glob, ""); err != nil {
			faults.Errorf(l.At("match").Item(i), "%q is not a glob; close each [ with a ]", glob)
		}
	}
}

func (l *LoRA) scale() float64 { return cmp.Or(l.Alpha, float64(l.Rank)) / float64(l.Rank) }

func (l *LoRA) adapts(layer string) bool {
	if l == nil || l.Broken() {
		return false
	}
	globs := l.Match
	if len(globs) == 0 {
		globs = []string{"*.query", "*.value"}
	}
	return slices.ContainsFunc(globs, func(glob string) bool { return namesKernel(glob, layer) })
}

func namesKernel(glob, layer string) bool {
	byLayer, _ := path.Match(glob, layer) // Check has refused a malformed glob.
	byTensor, _ := path.Match(glob, layer+".kernel")
	return byLayer || byTensor
}

// frozenByLoRA reports whether a layer or a parameter starts from trained weights, which an adapter leaves as they are.
func (m *Model) frozenByLoRA(name string, from *origin) bool {
	return m.spec.LoRA != nil && (from != nil || m.spec.Weights != nil && !m.spec.Weights.skips(name))
}

// adapter declares the matrices that adapt the layer's kernel, whose shape is given. They are nil if it has none.
func (b *builder) adapter(kernel tensor.Shape) (down, up node) {
	lora := b.net.model.spec.LoRA
	if !lora.adapts(b.layer.Name) || b.err != nil {
		return nil, nil
	}
	// A published model has no place for them.
	own := builder{net: b.net, layer: &Layer{Name: b.layer.Name, place: b.layer.place, trainable: true}}
	down = own.weight(adapterA, "lecun_uniform", kernel.Size()/kernel.Last(), lora.Rank)
	up = own.weight(adapterB, "zeros", lora.Rank, kernel.Last())
	b.err = own.err
	return down, up.Times(lora.scale())
}

// kernel declares the layer's kernel, and adds its adapter's product if it has one.
func (b *builder) kernel(init initializer, shape ...int) node {
	kernel := b.weight("kernel", init, shape...)
	if down, up := b.adapter(shape); down != nil {
		return kernel.Add(down.MatMul(up).Reshape(shape...))
	}
	return kernel
}

// project multiplies x by the layer's kernel. An adapter has a path of its own, which needs no gradient as large as the kernel.
func (b *builder) project(x node, init initializer, units int) node {
	kernel := b.weight("kernel", init, x.Shape.Last(), units)
	y := x.MatMul(kernel)
	if down, up := b.adapter(kernel.Shape); down != nil {
		return y.Add(x.MatMul(down).MatMul(up))
	}
	return y
}

func (w *Weight) isAdapter() bool {
	return w.Name == w.Layer+"."+adapterA || w.Name == w.Layer+"."+adapterB
}

// CheckLoRA checks that the adapters of a model that has been built are where the spec means them to be.
func (m *Model) CheckLoRA(faults *schema.Faults) {
	lora := m.spec.LoRA
	if lora == nil || lora.Broken() {
		return
	}
	var layers []string // with a kernel
	for _, w := range m.Weights {
		if w.Name == w.Layer+".kernel" {
			layers = append(layers, w.Layer)
		}
	}
	for i, glob := range lora.Match {
		if !slices.ContainsFunc(layers, func(layer string) bool { return namesKernel(glob, layer) }) {
			faults.Errorf(lora.At("match").Item(i), "%q matches no layer that has a kernel; those are %s%s", glob, some(layers), schema.Suggest(glob, layers))
		}
	}
	if len(lora.Match) == 0 && !slices.ContainsFunc(layers, lora.adapts) {
		faults.Errorf(lora.Place, "the model has no attention, which lora adapts by default; name some of %s in match", some(layers))
	}
	if len(m.origins) == 0 && m.spec.Weights == nil {
		faults.NamedWarnf(warning.NoEffect, lora.Place, "lora has nothing to freeze, so all of the model trains; add a pretrained layer or model.weights, or remove lora")
	}
}

// MergeAdapters takes the values of all the Weights, and gives those of the same model without LoRA: the adapters are
// gone, and their kernels hold the sums. It changes none of the given tensors.
func (m *Model) MergeAdapters(weights []safetensors.Lazy) (merged []safetensors.Lazy) {
	byName := map[string]safetensors.Lazy{}
	for _, w := range weights {
		byName[w.Name] = w
	}
	for _, w := range m.Weights {
		if w.isAdapter() {
			continue
		}
		own := byName[w.Name]
		if a, ok := byName[w.Layer+"."+adapterA]; ok && w.Name == w.Layer+".kernel" {
			own.Read = func() (tensor.Tensor, error) { return m.merge(byName[w.Name], a, byName[w.Layer+"."+adapterB]) }
		}
		merged = append(merged, own)
	}
	return merged
}

func (m *Model) merge(kernel, a, b safetensors.Lazy) (tensor.Tensor, error) {
	var values [3]tensor.Tensor
	for i, lazy := range []safetensors.Lazy{kernel, a, b} {
		t, err := lazy.Read()
		if err != nil {
			return t, err
		}
		values[i] = t.Clone()
	}
	addProduct(values[0].Float32s(), values[1], values[2], float32(m.spec.LoRA.scale()))
	return values[0], nil
}

// addProduct adds scale·a·b to a matrix. It sums the product first, since each of its terms may be lost beside the matrix's value.
func addProduct(matrix []float32, a, b tensor.Tensor, scale float32) {
	rank, columns := b.Shape[0], b.Shape[1]
	sums := make([]float32, columns)
	for i := range a.Shape[0] {
		clear(sums)
		for k, factor := range a.Float32s()[i*rank:][:rank] {
			for j, value := range b.Float32s()[k*columns:][:columns] {
				sums[j] += factor * value
			}
		}
		for j, sum := range sums {
			matrix[i*columns+j] += scale * sum
		}
	}
}

// checkAdapters refuses a checkpoint whose adapters the model would leave out, and with them all that its run learnt.
func (s *stored) checkAdapters() error {
	for _, w := range s.model.Weights {
		if name := w.Layer + "." + adapterB; s.names[name] != "" && s.model.weight(name) == nil && !s.spec.skips(w.Name) {
			return fmt.Errorf("%s holds the adapter %s apart from its kernel; use its run's weights.safetensors or best.safetensors, which hold the sums", s.spec.Path, name)
		}
	}
	return nil
}
