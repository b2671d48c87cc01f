package pipetest

import (
	"encoding/json"
	"slices"
	"strings"
)

// Trace is what a run's trace.json holds.
type Trace struct {
	Tracks   map[string][]Event
	Counters map[string][]int
}

// Event is an event in Chrome's trace format. Its times are in microseconds.
type Event struct {
	Name   string  `json:"name"`
	Phase  string  `json:"ph"`
	Thread int     `json:"tid"`
	Start  float64 `json:"ts"`
	Length float64 `json:"dur"`
	Args   struct {
		Name, Kernel string
		Ops          []string
		Batches      int
	} `json:"args"`
}

// slack is a microsecond, to which a GPU's events are exact.
const slack = 1

// Trace reads trace.json, and checks that the spans on each track follow one another.
func (p Project) Trace() Trace {
	p.T.Helper()
	var file struct{ TraceEvents []Event }
	p.Check(json.Unmarshal([]byte(p.Read("trace.json")), &file))
	trace, names, ends := Trace{map[string][]Event{}, map[string][]int{}}, map[int]string{}, map[int]float64{}
	for _, e := range file.TraceEvents {
		switch track := names[e.Thread]; e.Phase {
		case "M":
			names[e.Thread] = e.Args.Name
		case "C":
			trace.Counters[e.Name] = append(trace.Counters[e.Name], e.Args.Batches)
		default:
			if e.Length < 0 || e.Start < ends[e.Thread]-slack {
				p.T.Errorf("on %s, %+v starts before %v, or has no length", track, e, ends[e.Thread])
			}
			trace.Tracks[track], ends[e.Thread] = append(trace.Tracks[track], e), e.Start+e.Length
		}
	}
	return trace
}

// WantLayers checks that each device's kernels lie within its programs, and that some are of each of the layers.
func (r Result) WantLayers(layers ...string) {
	r.T.Helper()
	trace := r.Trace()
	var seen []string
	for device := range strings.SplitSeq(r.Summary.Device, ",") {
		kernels := trace.Tracks[device+": layers"]
		if len(kernels) == 0 {
			r.T.Errorf("%s has no kernels", device)
		}
		for _, k := range kernels {
			holds := func(e Event) bool { return e.Start-slack <= k.Start && k.Start+k.Length <= e.Start+e.Length+slack }
			if !slices.ContainsFunc(trace.Tracks[device], holds) || k.Args.Kernel == "" || len(k.Args.Ops) == 0 {
				r.T.Errorf("on %s, %+v lies in no program, or lacks its details", device, k)
			}
			seen = append(seen, strings.Split(k.Name, ", ")...)
		}
	}
	for _, layer := range layers {
		if !slices.Contains(seen, layer) {
			r.T.Errorf("no kernel is of %s; there are %q", layer, slices.Compact(slices.Sorted(slices.Values(seen))))
		}
	}
}
