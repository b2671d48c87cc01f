package pretrained

import "fmt"

// ResNet is a residual network: a stem, a 3×3 max pool with a stride of 2, and blocks.
type ResNet struct {
	Channels int // of the images
	Stem     []Conv
	Blocks   []Block
}

// Conv is a convolution with no bias and half its kernel of padding, and the batch norm that follows it.
type Conv struct {
	Name, Norm                      string
	Filters, Kernel, Stride, Groups int
}

// Block adds its input to the result of a Path. A ReLU follows the sum, and each of the convolutions but the last.
type Block struct {
	Name, Stage string
	Path        []Conv
	// Squeeze, unless it is 0, is the width of a squeeze-and-excitation at the end of the path.
	Squeeze  int
	DropPath float64
	// Shortcut, unless it is nil, gives the input the shape of the result. If Average is set, a 2×2 mean comes before it.
	Shortcut *Conv
	Average  bool
}

// The layers have the names that timm and torchvision give them.

func newBlock(stage, i int) Block {
	name := fmt.Sprint("layer", stage+1)
	return Block{Name: fmt.Sprint(name, ".", i), Stage: name}
}

func pathConv(prefix string, i, filters, kernel, stride int) Conv {
	return Conv{fmt.Sprint(prefix, "conv", i+1), fmt.Sprint(prefix, "bn", i+1), filters, kernel, stride, 1}
}

func shortcutConv(block string, filters, stride int) *Conv {
	return &Conv{block + ".shortcut.conv", block + ".shortcut.bn", filters, 1, stride, 1}
}

// resNet is the ResNet of transformers.
func resNet(c *config, m *Model) {
	widths, depths := c.sizes("hidden_sizes", largestSize, 256, 512, 1024, 2048), c.sizes("depths", largestDepth, 3, 4, 6, 3)
	if len(widths) != len(depths) {
		c.refuse("depths", "but hidden_sizes has %d stages", len(widths))
		return
	}
	bottleneck := oneOf(c, "layer_type", "bottleneck", "basic") == "bottleneck"
	strideFirstStage, strideEarly := setting(c, "downsample_in_first_stage", false), setting(c, "downsample_in_bottleneck", false)
	name := func(conv Conv, module string) {
		m.names[conv.Name], m.names[conv.Norm] = module+".convolution", module+".normalization"
	}

	oneOf(c, "hidden_act", "relu")
	in := c.size("embedding_size", 64)
	r := &ResNet{Channels: c.size("num_channels", 3), Stem: []Conv{pathConv("stem.", 0, in, 7, 2)}}
	name(r.Stem[0], "embedder.embedder")
	for stage, width := range widths {
		for i := range depths[stage] {
			b, module, stride := newBlock(stage, i), fmt.Sprintf("encoder.stages.%d.layers.%d", stage, i), 1
			if i == 0 && (stage > 0 || strideFirstStage) {
				stride = 2
			}
			prefix, narrow := b.Name+".", max(width/4, 1)
			switch {
			case !bottleneck:
				b.Path = []Conv{pathConv(prefix, 0, width, 3, stride), pathConv(prefix, 1, width, 3, 1)}
			case strideEarly:
				b.Path = []Conv{pathConv(prefix, 0, narrow, 1, stride), pathConv(prefix, 1, narrow, 3, 1), pathConv(prefix, 2, width, 1, 1)}
			default:
				b.Path = []Conv{pathConv(prefix, 0, narrow, 1, 1), pathConv(prefix, 1, narrow, 3, stride), pathConv(prefix, 2, width, 1, 1)}
			}
			for j, conv := range b.Path {
				name(conv, fmt.Sprint(module, ".layer.", j))
			}
			if in != width || stride > 1 {
				b.Shortcut = shortcutConv(b.Name, width, stride)
				name(*b.Shortcut, module+".shortcut")
			}
			r.Blocks, in = append(r.Blocks, b), width
		}
	}
	m.ResNet, m.prefix, m.names["classifier"] = r, "resnet.", "classifier.1"
	m.heads = map[string][]Step{"ResNetForImageClassification": {pool, m.dense("classifier", "")}}
}
