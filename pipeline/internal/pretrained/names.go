package pretrained

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// names maps each of pipe's layers to the PyTorch module that holds its tensors, or one of pipe's weights to its tensor.
//
//	"#.up": "h.#.mlp.c_fc"                    # stands for the number of a block
//	"#.attention.key": "h.#.attn.c_attn 1/3"  the middle third of the module's outputs
type names map[string]string

// addNames adds a table, for a number of blocks.
func (m *Model) addNames(table names, depth int) {
	for ours, theirs := range table {
		for i := range max(depth, 1) {
			m.names[strings.Replace(ours, "#", strconv.Itoa(i), 1)] = strings.Replace(theirs, "#", strconv.Itoa(i), 1)
		}
	}
}

// tensorNames gives the names that a module may have for each of a layer's weights, the usual one first.
var tensorNames = map[string][]string{
	"kernel": {"weight"}, "embeddings": {"weight"}, "bias": {"bias"}, "gamma": {"weight", "gamma"}, "beta": {"bias", "beta"},
	"moving_mean": {"running_mean"}, "moving_variance": {"running_var"},
}

// Source says where a weight is stored, and how.
type Source struct {
	name        string       // of the stored tensor
	stored      tensor.Shape // its shape
	shape       tensor.Shape // the weight's
	outFirst    bool         // whether it is a kernel that is stored as [out, in, window…]
	part, parts int          // which share of the stored outputs the weight has
}

// locate finds the tensor of one of pipe's weights. If there is none, it gives the name that it would usually have.
func (m *Model) locate(weight string) (s Source, ok bool) {
	dot := strings.LastIndex(weight, ".")
	layer, role := weight[:dot], weight[dot+1:]
	module, share, _ := strings.Cut(m.names[layer], " ")
	s = Source{outFirst: role == "kernel" && (!m.inOut || !isBlock(layer)), parts: 1}
	if share != "" {
		s.part, s.parts = int(share[0]-'0'), int(share[2]-'0')
	}
	var candidates []string
	for _, name := range tensorNames[role] {
		candidates = append(candidates, module+"."+name)
	}
	if name := m.names[weight]; name != "" { // A head that is not tied has a bias in its module too, which is then the one.
		candidates = append(candidates, name)
	}
	for _, name := range candidates {
		for _, s.name = range []string{m.prefix + name, name} {
			if s.stored, ok = m.shapes[s.name]; ok {
				return s, true
			}
		}
	}
	s.name = candidates[0]
	if name := m.names[weight]; name != "" {
		s.name = name
	}
	return s, false
}

// isBlock reports whether a layer is part of one of a Transformer's blocks, whose names start with their numbers.
func isBlock(layer string) bool { return layer[0] >= '0' && layer[0] <= '9' }

// hasModule reports whether any stored tensor is part of a module.
func (m *Model) hasModule(module string) bool {
	for name := range m.shapes {
		if strings.HasPrefix(name, module+".") {
			return true
		}
	}
	return false
}

// axis gives the length of an axis of a weight's stored tensor. If there is none it gives 1, and leaves the fault to Find.
func (m *Model) axis(weight string, axis int) int {
	if s, _ := m.locate(weight); axis < len(s.stored) {
		return min(max(s.stored[axis], 1), largestSize)
	}
	return 1
}

// rows gives the number of outputs of a stored kernel.
func (m *Model) rows(kernel string) int { return m.axis(kernel, 0) }

// Find gives the source of a weight, such as "0.attention.query.kernel", which must have the given shape in pipe's layout.
func (m *Model) Find(weight string, shape tensor.Shape) (Source, error) {
	s, ok := m.locate(weight)
	if !ok {
		return s, fmt.Errorf("the model's files have no tensor %s; they do not belong to its %s, or were saved without it, so save or download the model again", s.name, configFile)
	}
	s.shape = shape
	want, axes := shape.With(-1, shape.Last()*s.parts), len(shape)
	if s.outFirst {
		want = slices.Concat(tensor.Shape{want[axes-1], want[axes-2]}, want[:axes-2])
	}
	if len(s.stored) == axes+1 && s.stored[0] == 1 { // Class tokens and their positions have a batch axis.
		want = slices.Concat(tensor.Shape{1}, want)
	}
	if !s.stored.Equal(want) {
		return s, fmt.Errorf("the tensor %s has shape %v, but %s makes it %v; use the %[3]s that was saved with these weights", s.name, s.stored, configFile, want)
	}
	return s, nil
}

// convert gives the weight from its stored tensor.
func (s Source) convert(t tensor.Tensor) tensor.Tensor {
	if s.outFirst {
		t = t.Permute(append([]int{2, 3}[:len(t.Shape)-2], 1, 0)...)
	}
	if s.parts > 1 {
		share := tensor.New(t.DType, s.shape...)
		row := s.shape.Last() * t.DType.Size()
		for at := 0; at < len(share.Data); at += row {
			copy(share.Data[at:at+row], t.Data[at*s.parts+s.part*row:])
		}
		return share
	}
	t.Shape = s.shape
	return t
}

// isWeight tells a model's weights from the counters, masks and tables that PyTorch stores beside them.
func isWeight(name string) bool {
	return !slices.ContainsFunc([]string{
		".num_batches_tracked", ".position_ids", ".token_type_ids", ".attn.bias", ".attn.masked_bias", ".inv_freq", ".mask_token",
	}, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// Unused lists the stored tensors that lie among those of the given weights, and yet are none of them. So it leaves out
// the heads that were not asked for.
func (m *Model) Unused(used []Source) []string {
	top := func(name string) string {
		first, _, _ := strings.Cut(strings.TrimPrefix(name, m.prefix), ".")
		return first
	}
	isUsed, inBody := map[string]bool{}, map[string]bool{}
	for _, s := range used {
		isUsed[s.name], inBody[top(s.name)] = true, !slices.Contains([]string{"cls", "lm_head", "vocab_projector"}, top(s.name))
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.shapes)), func(name string) bool { return isUsed[name] || !inBody[top(name)] })
}
