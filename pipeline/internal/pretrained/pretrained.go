// Package pretrained reads published models, as from_pretrained and timm.create_model do. It builds no graph. It turns a
// model's config.json into a plain description, of a ResNet or of a Transformer, and finds the stored tensor for each of
// pipe's weights. So a family of models is a function that reads its settings, and a table of names.
package pretrained

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
)

// Model describes a published model. It has either a ResNet or a Transformer.
type Model struct {
	ResNet      *ResNet
	Transformer *Transformer

	shapes map[string]tensor.Shape // of the stored tensors
	prefix string                  // that the names of the body's tensors have if the model was saved with a head
	names  names
	inOut  bool // whether the body stores its kernels as [in, out], and not as PyTorch's Linear does

	architecture string
	heads        map[string][]Step // by architecture
}

// families holds a function for each model_type of transformers. It reads the settings, and fills in the model.
var families = map[string]func(*config, *Model){
	"bert": bert, "dinov2": dinov2, "distilbert": distilBERT, "gpt2": gpt2,
	"llama": llama, "resnet": resNet, "roberta": roBERTa, "vit": viT,
}

// Describe reads a model's settings. It refuses any that it does not implement or does not know, but for those in ignore.
func Describe(manifest *Manifest, ignore []string) (*Model, error) {
	c, err := parseConfig(manifest.Config)
	if err != nil {
		return nil, err
	}
	family, err := familyOf(c)
	if err != nil {
		return nil, err
	}
	m := &Model{shapes: manifest.Shapes, names: names{}}
	if architectures := setting(c, "architectures", []string{}); len(architectures) > 0 {
		m.architecture = architectures[0]
	}
	family(c, m)
	if err := c.finish(ignore); err != nil {
		return nil, err
	}
	return m, nil
}

// familyOf also refuses the models that differ from their family in more than their settings.
func familyOf(c *config) (func(*config, *Model), error) {
	supported := "pipe builds timm's ResNets, and transformers' " + strings.Join(slices.Sorted(maps.Keys(families)), ", ")
	kind, architecture := setting(c, "model_type", ""), setting(c, "architecture", "")
	switch {
	case c.err != nil:
		return nil, c.err
	case architecture != "" && (kind == "" || kind == "timm_wrapper"):
		if !timmResNets.MatchString(architecture) {
			return nil, fmt.Errorf("timm's architecture %q is not implemented; %s", architecture, supported)
		}
		return timmResNet, nil
	case kind == "":
		return nil, fmt.Errorf("%s names neither a model_type nor an architecture; %s", configFile, supported)
	case families[kind] == nil:
		return nil, fmt.Errorf("the model_type %q is not implemented; %s", kind, supported)
	case c.has("auto_map"):
		return nil, fmt.Errorf("%s has auto_map, so the model is Python code of its own, which pipe cannot run; choose another", configFile)
	case c.has("quantization_config"):
		return nil, fmt.Errorf("%s has quantization_config, but quantized weights are not implemented; use the model that they were made from", configFile)
	}
	return families[kind], nil
}
