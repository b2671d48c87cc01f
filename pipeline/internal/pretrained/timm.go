package pretrained

import (
	"fmt"
	"regexp"
)

// timmResNets matches timm's ResNets, Wide ResNets and ResNeXts, with their other stems and with squeeze-and-excitation.
// It leaves out those that blur, or have other norms or attention, since their tensors would not all show that.
var timmResNets = regexp.MustCompile(`^((se)?resnet\d+[cdst]?|wide_resnet\d+_2|(se)?resnext\d+[dt]?_\d+x\d+d|test_resnet)$`)

// timmResNet takes the sizes from the tensors, since timm's configuration has only the architecture's name.
func timmResNet(c *config, m *Model) {
	c.skip("num_classes", "num_features", "pretrained_cfg", "label_names", "label_descriptions", "labels", "do_pooling")
	oneOf(c, "global_pool", "avg")
	args := c.object("model_args")
	args.skip("layers", "channels", "in_chans", "num_classes", "cardinality", "base_width", "stem_width", "stem_type",
		"block_reduce_first", "avg_down", "zero_init_last")
	oneOf(args, "global_pool", "avg")
	oneOf(args, "act_layer", "relu")
	oneOf(args, "output_stride", 32)
	oneOf(args, "down_kernel_size", 1)
	oneOf(args, "replace_stem_pool", false)
	oneOf(args, "drop_block_rate", 0.0)

	r := &ResNet{Stem: m.timmStem()}
	r.Channels = m.axis(r.Stem[0].Name+".kernel", 1)
	for stage := range 4 {
		for i := 0; i == 0 || i < largestDepth && m.hasModule(newBlock(stage, i).Name); i++ {
			r.Blocks = append(r.Blocks, m.timmBlock(newBlock(stage, i), stage > 0 && i == 0))
		}
	}
	dropPath := args.rate("drop_path_rate", 0)
	for i := range r.Blocks {
		r.Blocks[i].DropPath = dropPath * float64(i) / float64(len(r.Blocks)-1)
	}
	m.ResNet, m.architecture, m.names["classifier"] = r, "", "fc"
	head := []Step{pool, dropout("dropout", args.rate("drop_rate", 0)), m.dense("classifier", "")}
	if m.hasModule("fc") {
		m.heads = map[string][]Step{"": head}
	}
}

// timmConv names the modules of a convolution and its norm, and takes its filters from the kernel.
func (m *Model) timmConv(conv Conv, module, norm string) Conv {
	m.names[conv.Name], m.names[conv.Norm] = module, norm
	conv.Filters = m.rows(conv.Name + ".kernel")
	return conv
}

func (m *Model) timmStem() []Conv {
	conv := func(i, kernel, stride int, module, norm string) Conv {
		return m.timmConv(pathConv("stem.", i, 0, kernel, stride), module, norm)
	}
	if !m.hasModule("conv1.0") && !m.hasModule("conv1.1") {
		return []Conv{conv(0, 7, 2, "conv1", "bn1")}
	}
	return []Conv{conv(0, 3, 2, "conv1.0", "conv1.1"), conv(1, 3, 1, "conv1.3", "conv1.4"), conv(2, 3, 1, "conv1.6", "bn1")}
}

func (m *Model) timmBlock(b Block, halves bool) Block {
	name, kernels, stride := b.Name, []int{3, 3}, 1
	if m.hasModule(name+".conv3") || m.hasModule(name+".bn3") {
		kernels = []int{1, 3, 1}
	}
	if halves {
		stride = 2
	}
	convs := len(kernels)
	for i, kernel := range kernels {
		conv := pathConv(name+".", i, 0, kernel, 1)
		b.Path = append(b.Path, m.timmConv(conv, conv.Name, conv.Norm))
	}
	b.Path[convs-2].Stride = stride // The first 3×3 convolution strides, and a bottleneck's may have groups.
	if convs == 3 {
		b.Path[1].Groups = max(b.Path[0].Filters/m.axis(b.Path[1].Name+".kernel", 1), 1)
	}
	m.names[name+".squeeze"], m.names[name+".excite"] = name+".se.fc1", name+".se.fc2"
	if m.hasModule(name + ".se") {
		b.Squeeze = m.rows(name + ".squeeze.kernel")
	}

	// A shortcut is a convolution and a norm. In the "d" models a pool comes first, and takes over the stride.
	first, filters := 0, b.Path[convs-1].Filters
	if len(m.shapes[name+".downsample.1.weight"]) == 4 || m.hasModule(name+".downsample.2") {
		first, stride, b.Average = 1, 1, halves
	}
	if halves || m.axis(b.Path[0].Name+".kernel", 1) != filters {
		b.Shortcut = new(m.timmConv(*shortcutConv(name, 0, stride), fmt.Sprint(name, ".downsample.", first), fmt.Sprint(name, ".downsample.", first+1)))
		b.Shortcut.Filters = filters
	}
	return b
}
