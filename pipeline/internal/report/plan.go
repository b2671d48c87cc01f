package report

import (
	"fmt"
	"strconv"

	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/schema"
)

func timeSection(s *result.Summary) Section {
	if s.Input == nil {
		return Section{}
	}
	bars := &Bars{Parts: []string{"busy", "waiting for input", "waiting for room"}}
	bars.Rows = append(bars.Rows, timeBar(s.Device, 1-s.InputWaitShare, s.InputWaitShare, 0))
	for _, stage := range s.Input.Stages {
		name := fmt.Sprintf("%s (workers: %d)", stage.Name, stage.Workers)
		bars.Rows = append(bars.Rows, timeBar(name, stage.BusySeconds, stage.StarvedSeconds, stage.BlockedSeconds))
	}
	return Section{Title: "Where the time went", Text: bottleneckText(s.Bottleneck, s.Suggestion), Bars: bars}
}

func bottleneckText(name, advice string) string {
	return "The bottleneck is " + name + ": " + advice + "."
}

func timeBar(name string, busy, starved, blocked float64) Bar {
	bar := Bar{Name: name, Values: []float64{busy, starved, blocked}}
	for _, part := range bar.Values {
		bar.Labels = append(bar.Labels, percent(part/max(busy+starved+blocked, 1e-9)))
	}
	return bar
}

func dataSection(plan *result.Explanation) Section {
	section := Section{Title: "Datasets", Text: "The stages are shown as they ran, after fusing."}
	for _, d := range plan.Datasets {
		section.Lists = append(section.Lists, List{Title: d.Name, Steps: d.Stages, Notes: []string{"Batches are " + d.Arrival + "."}})
	}
	return section
}

func layerSection(plan *result.Explanation) Section {
	if len(plan.Layers) == 0 {
		return Section{}
	}
	table := &Table{Head: []string{"layer", "kind", "device", "output", "parameters", "forward FLOPs"}, Numbers: 3}
	for _, l := range plan.Layers {
		table.Add(l.Name, l.Kind, plan.Memory[l.Stage].Device, l.Shape.String(), strconv.Itoa(l.Parameters), Short(float64(l.FLOPs)))
	}
	text := fmt.Sprintf("The model has %s parameters, and a batch takes %s FLOPs.", Short(float64(plan.Parameters)), Short(float64(plan.FLOPs)))
	return Section{Title: "Layers", Text: text, Table: table}
}

func memorySection(plan *result.Explanation, s *result.Summary) Section {
	bars := &Bars{Parts: []string{"weights", "optimizer", "activations", "scratch", "prefetch"}}
	for _, m := range plan.Memory {
		bar := Bar{Name: fmt.Sprintf("%s: %v of %v", m.Device, schema.Bytes(m.Total), schema.Bytes(m.Limit))}
		for _, bytes := range []int{m.Weights, m.Optimizer, m.Activations, m.Scratch, m.Prefetch} {
			bar.Values, bar.Labels = append(bar.Values, float64(bytes)), append(bar.Labels, schema.Bytes(bytes).String())
		}
		bars.Rows = append(bars.Rows, bar)
	}
	text := fmt.Sprintf("The plan gave the fullest device %v, and the run's peak was %v.", schema.Bytes(s.PlannedDeviceBytes), schema.Bytes(s.PeakDeviceBytes))
	return Section{Title: "Memory", Text: text, Bars: bars}
}
