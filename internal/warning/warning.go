// Package warning names every warning that pipe gives. Specs list these names under allow, so a name never changes.
// docs/warnings.md has an example of each.
//
// A warning about a spec goes to schema.Faults.NamedWarnf. One that is found later is logged with its name:
//
//	log.Warn("…; the fix", warning.Key, warning.SkippedSample)
package warning

// Key is the key of a warning's name in a log entry.
const Key = "warning"

var names []string

func declare(name string) string {
	names = append(names, name)
	return name
}

// Names lists all the warnings.
func Names() []string { return names }

// Warnings about the spec as a whole.
var (
	Custom         = declare("custom") // from a kind that was added from Go
	NoEffect       = declare("no_effect")
	ReplacedItem   = declare("replaced_item")
	UnknownWarning = declare("unknown_warning")
	UnusedVariable = declare("unused_variable")
)

// Warnings about tables and records.
var (
	AbsentFeature  = declare("absent_feature")
	ClassSpelling  = declare("class_spelling")
	ColumnsDiffer  = declare("columns_differ")
	JoinedNumbers  = declare("joined_numbers")
	NumericHeader  = declare("numeric_header")
	SimilarClasses = declare("similar_classes")
	SkippedRows    = declare("skipped_rows")
	TargetInInput  = declare("target_in_input")
)

// Warnings about text.
var (
	SmallVocabulary  = declare("small_vocabulary")
	TokenizersDiffer = declare("tokenizers_differ")
)

// Warnings about image files.
var (
	ChannelPages  = declare("channel_pages")
	EmptyClass    = declare("empty_class")
	NoData        = declare("no_data")
	PaletteImages = declare("palette_images")
	StrayFile     = declare("stray_file")
	GridsDiffer   = declare("grids_differ")
	TurnedImage   = declare("turned_image")
	UnreadImage   = declare("unread_image")
)

// Warnings about stages and ops.
var (
	BlendedMask         = declare("blended_mask")
	BrokenWindows       = declare("broken_windows")
	CachedRandom        = declare("cached_random")
	ChannelsFirst       = declare("channels_first")
	CoarseFill          = declare("coarse_fill")
	DroppedRemainder    = declare("dropped_remainder")
	OutsideClasses      = declare("outside_classes")
	ReductionAfterBatch = declare("reduction_after_batch")
	RandomPairs         = declare("random_pairs")
	UnreachedSamples    = declare("unreached_samples")
	SkippedSample       = declare("skipped_sample")
	SourceClose         = declare("source_close")
	UnpairedMask        = declare("unpaired_mask")
	WrongScale          = declare("wrong_scale")
)

// Warnings from comparing datasets, and from reading their samples.
var (
	ClassesDiffer    = declare("classes_differ")
	DataChanged      = declare("data_changed")
	DepthDiffers     = declare("depth_differs")
	DuplicateSamples = declare("duplicate_samples")
	NonFiniteInput   = declare("non_finite_input")
	RangeDiffers     = declare("range_differs")
	ScalingDiffers   = declare("scaling_differs")
	SplitLeak        = declare("split_leak")
)

// Warnings about the model, its losses and its metrics.
var (
	BatchBroadcast   = declare("batch_broadcast")
	InexactMetric    = declare("inexact_metric")
	NormOfOneValue   = declare("norm_of_one_value")
	NotProbabilities = declare("not_probabilities")
	SoftmaxOfOne     = declare("softmax_of_one")
	FewerOutputs     = declare("fewer_outputs")
	NothingToTrain   = declare("nothing_to_train")
	NotLogits        = declare("not_logits")
	TopKCoversAll    = declare("top_k_covers_all")
	TorchDefaults    = declare("torch_defaults")
	UnreachedWeights = declare("unreached_weights")
	UnusedBlock      = declare("unused_block")
	UnusedWeights    = declare("unused_weights")
)

// Warnings about training, checkpoints and sweeps.
var (
	DamagedCheckpoint = declare("damaged_checkpoint")
	LongWarmup        = declare("long_warmup")
	ManyOverflows     = declare("many_overflows")
	NoBestCheckpoint  = declare("no_best_checkpoint")
	SlowEMA           = declare("slow_ema")
	VariantFailed     = declare("variant_failed")
	ZeroRate          = declare("zero_rate")
)

// Warnings about predictions.
var (
	ConstantOutput    = declare("constant_output")
	MissingPrediction = declare("missing_prediction")
	NaNPrediction     = declare("nan_prediction")
	UnsavedHead       = declare("unsaved_head")
	Untrained         = declare("untrained")
)

// Warnings about devices.
var (
	LibraryFallback = declare("library_fallback")
	LibraryUnusable = declare("library_unusable")
	NCCLFallback    = declare("nccl_fallback")
)
