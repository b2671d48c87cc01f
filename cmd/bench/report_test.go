package main

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestARaceRowComparesWithTheBestPeer(t *testing.T) {
	loss := 0.25
	pipe := result{samples: 600, seconds: []float64{1.1, 1, 0.8}, peakMemory: 50 << 20, loss: &loss}
	fast := result{samples: 600, seconds: []float64{1, 3}, peakMemory: 800 << 20, loss: &loss}
	lean := result{samples: 600, seconds: []float64{400}, peakMemory: 200 << 20}
	for want, results := range map[string][]result{
		"unet|600 (30%)|300 (100%)|1.50|2.00×|50.0|800|200|0.25×|0.250, 0.250": {pipe, fast, lean},
		"unet|600 (30%)|1.50|–|400.00×|50.0|200|–|0.25×|0.250":                 {pipe, lean, {}},
		"unet|600 (30%)|failed|1.50|–|50.0|–|200|–|0.250":                      {pipe, {failed: true}, lean},
		"unet|failed|1.50|–|–|200|–|":                                          {{failed: true}, lean},
		"unet|600 (30%)|–|50.0|–|0.250":                                        {pipe},
	} {
		if got := strings.Join(raceRow(unet, results), "|"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAResultStandsInItsPeersColumn(t *testing.T) {
	var got []int
	for _, r := range inColumns(workload{images: 2}, peers, []result{{samples: 1}, {samples: 2}, {samples: 3}}) {
		got = append(got, r.samples)
	}
	if want := []int{1, 2, 0, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v, with a gap for TensorFlow", got, want)
	}
}

func TestBFloat16IsRacedOnlyWhereTheProcessorHasIt(t *testing.T) {
	for has, want := range map[bool]string{false: "gpt-bf16,resnet-bf16", true: ""} {
		if raced, skipped := splitByProcessor(workloads, has); join(skipped) != want || len(raced)+len(skipped) != len(workloads) {
			t.Errorf("with bfloat16 %v, it races %v and skips %v, want it to skip %q", has, raced, skipped, want)
		}
	}
}

func TestThreadCountsEndWithAll(t *testing.T) {
	for all, want := range map[int][]int{1: {1}, 2: {1, 2}, 12: {1, 2, 4, 8, 12}} {
		if got := threadCounts(all); !slices.Equal(got, want) {
			t.Errorf("of %d: got %v, want %v", all, got, want)
		}
	}
}

func TestTheProcessorIsNamedWithItsGeneration(t *testing.T) {
	for cpuinfo, want := range map[string]string{
		"cpu family\t: 26\nmodel\t\t: 2\nmodel name\t: AMD EPYC\n\nmodel name\t: another\n": "AMD EPYC (family 26, model 2)",
		"model name\t: ARMv8 Processor\n": "ARMv8 Processor",
		"":                                "unnamed",
	} {
		if got := processor(cpuinfo); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMissingPeerIsLeftOutWithANote(t *testing.T) {
	t.Setenv(torch.variable, "")
	t.Setenv(onnxRuntime.variable, "")
	t.Setenv(tensorFlow.variable, t.TempDir())
	b := &bench{options: options{sections: sections}, log: io.Discard}
	if err := b.findPeers(t.Context()); err != nil {
		t.Fatal(err)
	}
	notes := strings.Join(b.notes, "\n")
	if len(b.peers) > 0 || !strings.Contains(notes, "set TORCH_PYTHON") || !strings.Contains(notes, "cannot import tensorflow") {
		t.Errorf("found %v, with the notes %q", b.peers, notes)
	}
}

func TestFlagsChooseWhatRuns(t *testing.T) {
	o, err := parseOptions(strings.Fields("-sections mesh,race -workloads odd,mlp -rounds 1 -span 2s"), io.Discard)
	if err != nil || join(o.sections) != "mesh,race" || join(o.workloads) != "odd,mlp" || o.method != (method{1, 2 * time.Second}) {
		t.Fatalf("got %+v and the error %v", o, err)
	}
	if b := (&bench{options: o}); !b.reads(fashion) || !b.reads(isbi) || b.reads(photos) {
		t.Error("mlp and mesh should need Fashion-MNIST and ISBI, and no photos")
	}
}

func TestAWrongCallIsExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads mpl": `"mpl" is not one of feed,`,
		"-sections=":     `"" is not one of race,`,
		"-rounds 0":      "above 0",
		"mlp":            "-workloads",
	} {
		var messages strings.Builder
		if _, err := parseOptions(strings.Fields(args), &messages); err == nil || !strings.Contains(messages.String(), want) {
			t.Errorf("%s: got the error %v and %q, want %q", args, err, messages.String(), want)
		}
	}
}
