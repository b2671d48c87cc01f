package objective_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/step/steptest"
)

type score struct {
	metric string
	want   float64
}

// measure measures a model whose output is its input, in batches of 4 and what is left.
func measure(t *testing.T, loss, metric string, logits, labels tensor.Tensor) objective.Values {
	samples := logits.Shape[0]
	sizes := slices.Compact([]int{min(samples, 4), (samples-1)%4 + 1})
	spec := fmt.Sprintf("{model: {layers: [{expr: x}]}, loss: %s, metrics: [%s]}", loss, metric)
	r := steptest.New(t, spec, steptest.Data{"x": logits, "label": labels}, step.Settings{}, sizes...)
	for first := 0; first < samples; first += 4 {
		r.Step(first, min(samples-first, 4))
	}
	return r.Values(1)
}

const noLoss = "{expr: {value: 0}}"

func checkScores(t *testing.T, logits, labels tensor.Tensor, scores []score) {
	checkScoresUnder(t, noLoss, logits, labels, scores)
}

func checkScoresUnder(t *testing.T, loss string, logits, labels tensor.Tensor, scores []score) {
	t.Helper()
	for _, s := range scores {
		if got := measure(t, loss, s.metric, logits, labels).Value; !steptest.Near([]float64{got}, []float64{s.want}, 1e-6) {
			t.Errorf("%s = %.7f, want %.7f", s.metric, got, s.want)
		}
	}
}

// The wanted values of the next two tests are from Keras 3 and scikit-learn.

func TestScoresOfThreeClasses(t *testing.T) {
	logits := tensor.Of([]float32{2, 1, -1, 0, 0.5, 3, 1, 1.5, 0, -2, 0, -1, 0.3, 0.2, 0.1, 4, -3, 2}, 6, 3)
	checkScores(t, logits, tensor.Of([]int64{0, 2, 0, 1, 2, 1}, 6), []score{
		{"cross_entropy", 1.7190493},
		{"{cross_entropy: 0.1}", 1.7229381},
		{"{cross_entropy: {class_weights: [0.5, 2, 1]}}", 2.8538434},
		{"{cross_entropy: {ignore: 2}}", 2.2471199}, // over the four targets that count, whatever their batches
		{"binary_cross_entropy", 1.0444988},
		{"accuracy", 0.5000000},
		{"{top_k: 2}", 0.6666667},
		{"iou", 0.3611111},
		{"precision", 0.6111111},
		{"recall", 0.5000000},
		{"f1", 0.5222222},
	})
}

func TestScoresOfOneChannel(t *testing.T) {
	logits := tensor.Of([]float32{2, -1, 0.5, -0.2, 0.5, -3}, 6, 1)
	checkScores(t, logits, tensor.Of([]uint8{1, 1, 0, 0, 1, 1}, 6), []score{
		{"binary_cross_entropy", 1.0891783},
		{"{binary_cross_entropy: {class_weights: [3, 0.5]}}", 1.1996792},
		{"mse", 3.5900000},
		{"mae", 1.3666667},
		{"{huber: 1.5}", 1.2533333},
		{"accuracy", 0.5000000},
		{"iou", 0.3250000},
		{"precision", 0.6666667},
		{"recall", 0.5000000},
		{"f1", 0.5714286},
		{"auc", 0.4375000},
	})
}

func TestDiceLeavesIgnoredPixelsOut(t *testing.T) {
	// Equal logits give p = 1/2 everywhere. Of the three pixels that count, class 0 has two and class 1 has one.
	masks := tensor.Of([]uint8{0, 0, 1, 255}, 1, 2, 2)
	checkScores(t, tensor.New(tensor.Float32, 1, 2, 2, 2), masks, []score{
		{"{dice: {ignore: 255}}", (2/(0.75+2) + 1/(0.75+1)) / 2},
		{"{dice_ce: {ignore: 255}}", 1 - (2/(0.75+2)+1/(0.75+1))/2 + math.Ln2},
		{"{accuracy: {ignore: 255}}", 2.0 / 3},
		{"{iou: {ignore: 255}}", (2.0/3 + 0) / 2},
	})
}

func TestEachChannelIsAClassUnderBinaryCrossEntropy(t *testing.T) {
	// The third label is never true or predicted, so the means leave it out.
	logits := tensor.Of([]float32{2, 1, -1, 3, -2, -1, -1, 4, -1, -3, 2, -1, 1, -1, -1}, 5, 3)
	labels := tensor.Of([]uint8{1, 1, 0, 1, 1, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0}, 5, 3)
	checkScoresUnder(t, "binary_cross_entropy", logits, labels, []score{
		{"accuracy", 11.0 / 15},
		{"precision", (1 + 1.0/3) / 2},
		{"recall", (0.75 + 0.5) / 2},
		{"f1", (6.0/7 + 0.4) / 2},
		{"iou", (0.75 + 0.25) / 2},
		{"auc", (1 + 1.0/6) / 2},
	})
	// With a softmax in the loss, a one-hot target has one class a sample, whatever else is measured.
	checkScoresUnder(t, "[cross_entropy, binary_cross_entropy]", tensor.Of([]float32{2, 1}, 1, 2), tensor.Of([]uint8{1, 0}, 1, 2), []score{{"accuracy", 1}})
}

func TestScoresOfEachClass(t *testing.T) {
	// Two samples of four pixels. No pixel is predicted to be background, and class 3 never occurs.
	predicted, labels := []int{1, 1, 2, 2, 1, 1, 1, 1}, tensor.Of([]uint8{0, 1, 2, 2, 0, 0, 1, 1}, 2, 4)
	logits := tensor.New(tensor.Float32, 2, 4, 4)
	for pixel, class := range predicted {
		logits.Float32s()[4*pixel+class] = 100
	}
	checkScores(t, logits, labels, []score{
		{"hard_dice", (0 + 2.0/3 + 1) / 3},
		{"{hard_dice: {background: false}}", (2.0/3 + 1) / 2},
		{"{iou: {background: false}}", (0.5 + 1) / 2},
		{"{dice: {background: false}}", (2.0/3 + 1 + 1 + 2.0/3 + 1 + 1) / 6}, // An empty class scores 1.
	})
	got := measure(t, noLoss, "{iou: {per_class: true}}", logits, labels).PerClass
	if len(got) != 4 || !slices.Equal(got[:3], []float64{0, 0.5, 1}) || !math.IsNaN(got[3]) {
		t.Errorf("the classes score %v", got)
	}
}

func TestAUCTellsLargeLogitsApartOrSaysThatItCannot(t *testing.T) {
	labels := tensor.Of([]uint8{0, 1, 0, 1, 1}, 5)
	for _, c := range []struct {
		offset, step float32
		exact        bool
	}{{0, 0.001, true}, {-7.9, 0.05, true}, {98, 0.1, true}, {-2000, 2, true}, {2000, 0.01, false}, {1e6, 1, false}} {
		logits := tensor.New(tensor.Float32, 5, 1)
		for i := range 5 {
			logits.Float32s()[i] = c.offset + float32(i)*c.step
		}
		got := measure(t, noLoss, "auc", logits, labels)
		if wrong := math.Abs(got.Value - 5.0/6); wrong > got.Error+1e-12 || (got.Error == 0) != c.exact {
			t.Errorf("logits from %v in steps of %v give %+v", c.offset, c.step, got)
		}
	}
}

func TestR2KeepsItsDigitsFarFromZero(t *testing.T) {
	for _, offset := range []float32{0, 2000, -40000} {
		outputs, targets := []float32{1, 5, 2, 5, 4, 5, 4, 5, 7, 5}, []float32{1, 5, 2, 5, 3, 5, 5, 5, 9, 5}
		for i := range outputs {
			outputs[i], targets[i] = outputs[i]+offset, targets[i]+offset
		}
		// The first output has errors of 6 against a spread of 40. The second is constant, and exact.
		r2 := measure(t, noLoss, "r2", tensor.Of(outputs, 5, 2), tensor.Of(targets, 5, 2)).Value
		rmse := measure(t, noLoss, "rmse", tensor.Of(outputs, 5, 2), tensor.Of(targets, 5, 2)).Value
		if !steptest.Near([]float64{r2, rmse}, []float64{(1 - 6.0/40 + 1) / 2, math.Sqrt(0.6)}, 1e-4) {
			t.Errorf("around %v, r2 is %v and rmse %v", offset, r2, rmse)
		}
	}
}

// With a rate of 1, a step's update is the gradient, which must match the slope of the loss.
func TestEachLossesGradient(t *testing.T) {
	const h = 1.0 / 256
	var d optest.Data
	logits := d.Uniform(-2, 2, 2, 4, 3)
	data := steptest.Data{"x": logits, "label": d.Whole(0, 3, 2, 4).As(tensor.Int32), "y": d.Uniform(0, 1, 2, 4, 3)}
	options := map[string]string{
		"cross_entropy": "target: label, label_smoothing: 0.1, class_weights: [1, 2, 3]", "binary_cross_entropy": "target: y",
		"focal": "target: label, gamma: 1.5, class_weights: [1, 2, 3]", "mse": "", "mae": "", "huber": "", "dice_loss": "target: label", "dice_ce": "target: label, ignore: 1", "expr": "value: sum(tanh(output) * y)",
	}
	for _, kind := range objective.Losses.Kinds {
		written, known := options[kind.Name]
		if !known {
			t.Fatalf("%s has no case", kind.Name)
		}
		spec := fmt.Sprintf("{model: {parameters: {p: {shape: [2, 4, 3]}}, layers: [{expr: x + p}]}, loss: {%s: {%s}}}", kind.Name, written)
		stepFrom := func(element int, value float32) *steptest.Trainer {
			r, start := steptest.New(t, spec, data, step.Settings{}, 2), make([]float32, logits.Shape.Size())
			start[element] = value
			r.Set("p", tensor.Bytes(start))
			r.Step(0, 2)
			return r
		}
		for i, moved := range stepFrom(0, 0).Get("p")[:6] {
			if slope := (stepFrom(i, h).Measure(0) - stepFrom(i, -h).Measure(0)) / (2 * h); math.Abs(slope+moved) > 2e-4 {
				t.Errorf("%s: the gradient of element %d is %v, and the slope %v", kind.Name, i, -moved, slope)
			}
		}
	}
}

func TestAScoreOfClassesWarnsOfAnOutputThatIsRegressed(t *testing.T) {
	for _, c := range []struct {
		loss            string
		channels, warns int
	}{{"mse", 1, 1}, {"[mae, huber]", 1, 1}, {"mse", 2, 0}, {"[mse, binary_cross_entropy]", 1, 0}} {
		values := tensor.New(tensor.Float32, 4, c.channels)
		r := steptest.New(t, "{model: {layers: [{dense: "+fmt.Sprint(c.channels)+"}]}, metrics: [accuracy], loss: "+c.loss+"}",
			steptest.Data{"x": values, "label": values}, step.Settings{}, 4)
		if len(r.Warnings) != c.warns || c.warns > 0 && r.Warnings[0].Name != warning.NotLogits {
			t.Errorf("%s on %d channels warns %v", c.loss, c.channels, r.Warnings)
		}
	}
}
