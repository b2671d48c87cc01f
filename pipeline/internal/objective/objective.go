// Package objective holds the losses and the metrics, as torch.nn's loss functions and torchmetrics do: all that compares
// a model's output with its targets.
package objective

import (
	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/schema"
)

type node = *autodiff.Node

// Metric is the options of something that is measured on each batch.
type Metric interface {
	common() *nameOption
	measure(b *batch) (measured, error)
}

// Loss is a metric that training can minimise.
type Loss interface {
	Metric
	weight() float64
}

// measured is what a metric makes of one batch: a mean, or counts that add up over an epoch.
type measured struct {
	mean node // a scalar
	// counted is the targets that the mean is over, where the option ignore makes their number vary.
	counted *counted

	counts node
	// finish gives an epoch's Values from the sum of its batches' counts.
	finish func(counts []float64) Values
	// classes is the number of classes that have a value of their own, and ofLabel whether they are those of the field label.
	classes int
	ofLabel bool
	// layout tells these counts from those that an older release may have stored in a checkpoint under the metric's name.
	layout string
}

// counted is the number of a batch's targets that are not ignored. Means with the same key are over the same targets.
type counted struct {
	number node
	key    countKey
}

type countKey struct {
	target   node
	ignore   int
	elements bool // whether each channel counts, and not each pixel
}

// Values is a metric's result for an epoch.
type Values struct {
	Value    float64
	PerClass []float64
	// Error, if above 0, is how far from exact the value may be.
	Error float64
}

// Losses lists the kinds of loss.
var Losses = schema.Registry[Loss]{Noun: "loss", Kinds: []schema.Kind[Loss]{
	{Name: "cross_entropy", Doc: "The cross-entropy between logits and target classes, averaged over samples and pixels.", New: func() Loss { return new(crossEntropy) }},
	{Name: "binary_cross_entropy", Doc: "The cross-entropy between logits and targets from 0 to 1, averaged over all elements.", New: func() Loss { return new(binaryCrossEntropy) }},
	{Name: "focal", Doc: "cross_entropy with each term multiplied by (1 − p)^gamma, so that easy targets count for less.", New: func() Loss { return new(focal) }},
	{Name: "mse", Doc: "The mean squared error.", New: func() Loss { return new(meanSquaredError) }},
	{Name: "mae", Doc: "The mean absolute error.", New: func() Loss { return new(meanAbsoluteError) }},
	{Name: "huber", Doc: "Quadratic for errors up to delta, and linear beyond.", New: func() Loss { return new(huber) }},
	{Name: "dice_loss", Doc: "1 − dice.", New: func() Loss { return new(diceLoss) }},
	{Name: "dice_ce", Doc: "cross_entropy + dice_loss.", New: func() Loss { return new(diceCrossEntropy) }},
	{Name: "expr", Doc: "A scalar expression of the output, layers, parameters and fields.", New: func() Loss { return new(expression) }},
}}

// Metrics lists the kinds of metric, which include every loss.
var Metrics = schema.Registry[Metric]{Noun: "metric", Kinds: append([]schema.Kind[Metric]{
	{Name: "accuracy", Doc: "The fraction of samples or pixels that are classified correctly.", New: func() Metric { return new(accuracy) }},
	{Name: "top_k", Doc: "The fraction of samples whose class is among the k most likely.", New: func() Metric { return new(topK) }},
	{Name: "iou", Doc: "Intersection over union in the whole epoch; the mean over the classes present.", New: func() Metric { return new(iou) }},
	{Name: "dice", Doc: "(2·Σpt + 1e-6) / (Σp² + Σt² + 1e-6) over pixels; the mean over samples and classes.", New: func() Metric { return new(dice) }},
	{Name: "hard_dice", Doc: "The Dice score of the predicted classes. Each class's is averaged over the samples whose target or prediction holds it, and then the classes are averaged.", New: func() Metric { return new(hardDice) }},
	{Name: "precision", Doc: "Computed over the whole epoch: for class 1 if there are two classes, and otherwise the mean over the classes present.", New: func() Metric { return new(precision) }},
	{Name: "recall", Doc: "Computed over the whole epoch: for class 1 if there are two classes, and otherwise the mean over the classes present.", New: func() Metric { return new(recall) }},
	{Name: "f1", Doc: "Computed over the whole epoch: for class 1 if there are two classes, and otherwise the mean over the classes present.", New: func() Metric { return new(f1) }},
	{Name: "auc", Doc: "The area under the whole epoch's ROC curve, for two classes or several labels.", New: func() Metric { return new(auc) }},
	{Name: "perplexity", Doc: "e to the power of the whole epoch's mean cross-entropy.", New: func() Metric { return new(perplexity) }},
	{Name: "rmse", Doc: "The square root of the whole epoch's mean squared error.", New: func() Metric { return new(rootMeanSquaredError) }},
	{Name: "r2", Doc: "The coefficient of determination over the whole epoch, averaged over the outputs.", New: func() Metric { return new(r2) }},
}, lossesAsMetrics()...)}

func lossesAsMetrics() (kinds []schema.Kind[Metric]) {
	for _, k := range Losses.Kinds {
		kinds = append(kinds, schema.Kind[Metric]{Name: k.Name, Doc: k.Doc, New: func() Metric { return k.New() }})
	}
	return kinds
}

// nameOption holds the option that every loss and metric has.
type nameOption struct {
	schema.Place
	Name string `spec:"name" doc:"What it is reported as. Default: its kind."`
}

func (n *nameOption) common() *nameOption { return n }

// weightOption holds the option that every loss has.
type weightOption struct {
	Weight float64 `spec:"weight" default:"1" doc:"Multiplies the value."`
}

func (w weightOption) weight() float64 { return w.Weight }
