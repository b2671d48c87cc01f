package executor

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipe/pipe/internal/kernel/bf16"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

func useBFloat16Routines(t testing.TB, r *bf16.Routines) {
	before := bfloat16Routines
	bfloat16Routines = r
	t.Cleanup(func() { bfloat16Routines = before })
}

func TestBFloat16ProductsMatchReference(t *testing.T) {
	useBFloat16Routines(t, cmp.Or(bf16.Native(), bf16.Portable()))
	workers := team.New(3)
	defer workers.Close()
	rapid.Check(t, func(t *rapid.T) {
		d := &draws{t, optest.Data{Key: random.Key(rapid.Uint64().Draw(t, "seed"))}}
		c, _ := oneOf(d, d.convolution, d.matMul)().InHalf(tensor.BFloat16, d.coin())
		c.ScratchLimit = oneOf(d, 0, 0, 1<<16, 1<<10)
		alone, together := run(t, c, team.New(1), isa.Best()), run(t, c, workers, isa.Best())
		if distance := c.Distance(alone); distance > c.Limit {
			t.Fatalf("error %g in %+v", distance, c.Op)
		}
		if !slices.EqualFunc(alone[:], together[:], bytes.Equal) {
			t.Fatalf("the team's size changes %+v", c.Op)
		}
	})
}

// bfloat16Layer is the three passes of a dense layer, or of a convolution of square images that pads by half its size.
func bfloat16Layer(x tensor.Shape, filters, size, stride int) map[string]optest.Trial {
	d := optest.Data{Key: random.Seed(3)}
	trial := func(op program.Op, a, b, out tensor.Shape) optest.Trial {
		c, _ := optest.Of(op, out, d.Signed(a...), d.Signed(b...)).InHalf(tensor.BFloat16, false)
		return c
	}
	if len(x) == 2 {
		w, y := tensor.Shape{x[1], filters}, x.With(1, filters)
		return map[string]optest.Trial{
			"forward":     trial(program.MatMul{}, x, w, y),
			"input_grad":  trial(program.MatMul{TransposeB: true}, y, w, x),
			"weight_grad": trial(program.MatMul{TransposeA: true}, x, y, w),
		}
	}
	c := program.Convolution{Window: program.CubicWindow(2, size, stride, 1, size/2), Groups: 1}
	y := tensor.Shape{x[0], x[1] / stride, x[2] / stride, filters}
	w := c.KernelShape(x, y)
	return map[string]optest.Trial{
		"forward":     trial(program.Conv{Convolution: c}, x, w, y),
		"input_grad":  trial(program.ConvInputGrad{Convolution: c}, y, w, x),
		"weight_grad": trial(program.ConvKernelGrad{Convolution: c}, x, y, w),
	}
}

func TestBFloat16PairsAreChosenWhereTheyPay(t *testing.T) {
	useBFloat16Routines(t, bf16.Portable())
	image := tensor.Shape{2, 16, 16, 64}
	for name, c := range map[string]struct {
		passes map[string]optest.Trial
		limit  int
		want   bool
	}{
		"dense":          {passes: bfloat16Layer(tensor.Shape{64, 64}, 64, 0, 0), want: true},
		"strided":        {passes: bfloat16Layer(image, 64, 3, 2), want: true},
		"Winograd":       {passes: bfloat16Layer(image, 64, 3, 1), want: isa.Best() == isa.Portable},
		"mostly padding": {passes: bfloat16Layer(tensor.Shape{2, 2, 2, 64}, 64, 3, 1)},
		"little scratch": {passes: bfloat16Layer(image, 64, 3, 2), limit: 1 << 12},
	} {
		for pass, trial := range c.passes {
			trial.ScratchLimit = c.limit
			p, _ := trial.Program()
			exe, err := Load(p, team.New(1), isa.Best())
			if err != nil {
				t.Fatal(err)
			}
			if got := exe.Implementations()[0]; strings.HasPrefix(got, "bfloat16 pairs") != c.want {
				t.Errorf("%s, %s: got %q", name, pass, got)
			}
		}
	}
}

// BenchmarkBFloat16 times layers of a small GPT and of ResNet-18 both ways.
func BenchmarkBFloat16(b *testing.B) {
	if bf16.Native() == nil {
		b.Skip("this processor lacks avx512_bf16")
	}
	for name, passes := range map[string]map[string]optest.Trial{
		"projection": bfloat16Layer(tensor.Shape{1024, 256}, 256, 0, 0),
		"mlp":        bfloat16Layer(tensor.Shape{1024, 256}, 1024, 0, 0),
		"logits":     bfloat16Layer(tensor.Shape{1024, 256}, 4096, 0, 0),
		"stem":       bfloat16Layer(tensor.Shape{32, 64, 64, 3}, 64, 7, 2),
		"halve128":   bfloat16Layer(tensor.Shape{32, 16, 16, 64}, 128, 3, 2),
		"halve512":   bfloat16Layer(tensor.Shape{32, 4, 4, 256}, 512, 3, 2),
		"shortcut":   bfloat16Layer(tensor.Shape{32, 16, 16, 64}, 128, 1, 2),
	} {
		for pass, c := range passes {
			for kernel, routines := range map[string]*bf16.Routines{"widened": nil, "pairs": bf16.Native()} {
				b.Run(name+"/"+pass+"/kernel="+kernel, func(b *testing.B) {
					useBFloat16Routines(b, routines)
					run := prepare(b, c)
					for b.Loop() {
						run()
					}
				})
			}
		}
	}
}
