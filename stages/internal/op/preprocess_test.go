package op

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

func preprocessOf(t *testing.T, model string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", "models", model))
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("preprocess: %q", path)
}

func TestPreprocessMatchesTimmAndTransformers(t *testing.T) {
	arrays := references(t)
	anySize := sample.Field{Name: "image", Type: tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Unknown, tensor.Unknown, tensor.Unknown}}}
	for _, model := range []string{"timm", "timm-squash", "vit", "deit", "resnet", "dinov2", "uncropped"} {
		runner := mustCompile(t, preprocessOf(t, model), anySize).NewRunner(false)
		for _, photo := range []string{"wide", "tall", "tiny"} {
			got, err := runOnce(t, runner, 0, arrays[photo])
			if err != nil {
				t.Fatal(err)
			}
			name := strings.Join([]string{"preprocess", model, photo}, " ")
			checkReference(t, name, got[0], arrays[name], 0)
		}
	}
}

func TestPreprocessTakesAPictureOnAnyScale(t *testing.T) {
	in, op := references(t)["tall"], preprocessOf(t, "timm")
	want := apply(t, op, in, 1)[0]
	for _, before := range []string{"cast: float32", "rescale: 1/255", "rescale: 257, cast: uint16"} {
		if got := apply(t, before+", "+op, in, 1)[0]; !bytes.Equal(got.Data, want.Data) {
			t.Errorf("%s changes the result", before)
		}
	}
}

func TestPreprocessLeavesItsScalingToADevice(t *testing.T) {
	chain, deferred := mustCompile(t, preprocessOf(t, "vit"), field("x", noise(tensor.Uint8, 20, 30, 3))).DeferScaling("train")
	scales, offsets := deferred[0].Scalings[0].Factors()
	if chain.Out[0].Type.DType != tensor.Uint8 || scales[2] != 1/127.5 || offsets[2] != -1 {
		t.Errorf("it gives %v, to be scaled by %v and %v", chain.Out[0].Type, scales, offsets)
	}
}

func TestPictureOpsRefuseWhatIsNoPicture(t *testing.T) {
	rgb, rgba := field("image", noise(tensor.Uint8, 9, 9, 3)), field("image", noise(tensor.Uint8, 9, 9, 4))
	vit := preprocessOf(t, "vit")
	for _, c := range []struct {
		ops  string
		in   sample.Field
		want string
	}{
		{vit, rgba, "give the source channels: 3"},
		{"normalize, " + vit, rgb, "move it before the op that scales them"},
		{vit, field("mask", noise(tensor.Uint8, 9, 9)), "class numbers"},
		{preprocessOf(t, "absent"), rgb, "neither transformers' preprocessor_config.json"},
		{"preprocess: {from: x, steps: {crop: 10, mean: 0, std: 1}}", field("image", noise(tensor.Uint8, 9, 19)), "9×19, which is too small"},
		{"preprocess: {from: x, steps: {mean: [0, 0], std: 1}}", rgb, "1 or 3 numbers each"},
		{"rand_augment", rgba, "needs 1 or 3 channels"},
		{"rescale: {scale: 2/255, offset: -1}, rand_augment", rgb, "move it before the op that scales them"},
		{"color_jitter: 0.2", field("mask", noise(tensor.Uint8, 9, 9)), "class numbers"},
		{"random_erasing: {scale: [0.3, 0.1]}", rgb, "[least, greatest]"},
	} {
		if _, compiler := compile(t, c.ops, c.in); len(compiler.Faults.Errors()) != 1 || !strings.Contains(compiler.Faults.Errors()[0].Error(), c.want) {
			t.Errorf("%s gives %v, want %q", c.ops, compiler.Faults.Errors(), c.want)
		}
	}
}
