package pipeline

import (
	"fmt"
	"strconv"

	"github.com/pipe/pipe/pipeline/internal/report"
)

func timeSection(s *Summary) report.Section {
	if s.Input == nil {
		return report.Section{}
	}
	bars := &report.Bars{Parts: []string{"busy", "waiting for input", "waiting for room"}}
	bars.Rows = append(bars.Rows, timeBar(s.Device, 1-s.InputWaitShare, s.InputWaitShare, 0))
	for _, stage := range s.Input.Stages {
		name := fmt.Sprintf("%s (workers: %d)", stage.Name, stage.Workers)
		bars.Rows = append(bars.Rows, timeBar(name, stage.BusySeconds, stage.StarvedSeconds, stage.BlockedSeconds))
	}
	return report.Section{Title: "Where the time went", Text: "The bottleneck is " + s.Bottleneck + ": " + s.Suggestion + ".", Bars: bars}
}

func timeBar(name string, busy, starved, blocked float64) report.Bar {
	bar := report.Bar{Name: name, Values: []float64{busy, starved, blocked}}
	for _, part := range bar.Values {
		bar.Labels = append(bar.Labels, percent(part/max(busy+starved+blocked, 1e-9)))
	}
	return bar
}

func dataSection(plan *Explanation) report.Section {
	section := report.Section{Title: "Datasets", Text: "The stages are shown as they ran, after fusing."}
	for _, d := range plan.Datasets {
		section.Lists = append(section.Lists, report.List{Title: d.Name, Steps: d.Stages, Notes: []string{"Batches are " + d.Arrival + "."}})
	}
	return section
}

func layerSection(plan *Explanation) report.Section {
	if len(plan.Layers) == 0 {
		return report.Section{}
	}
	table := &report.Table{Head: []string{"layer", "kind", "device", "output", "parameters", "forward FLOPs"}, Numbers: 3}
	for _, l := range plan.Layers {
		table.Add(l.Name, l.Kind, plan.Memory[l.Stage].Device, l.Shape.String(), strconv.Itoa(l.Parameters), report.Short(float64(l.FLOPs)))
	}
	text := fmt.Sprintf("The model has %s parameters, and a batch takes %s FLOPs.", report.Short(float64(plan.Parameters)), report.Short(float64(plan.FLOPs)))
	return report.Section{Title: "Layers", Text: text, Table: table}
}

func memorySection(plan *Explanation, s *Summary) report.Section {
	bars := &report.Bars{Parts: []string{"weights", "optimizer", "activations", "scratch", "prefetch"}}
	for _, m := range plan.Memory {
		bar := report.Bar{Name: fmt.Sprintf("%s: %v of %v", m.Device, size(m.Total), size(m.Limit))}
		for _, bytes := range []int{m.Weights, m.Optimizer, m.Activations, m.Scratch, m.Prefetch} {
			bar.Values, bar.Labels = append(bar.Values, float64(bytes)), append(bar.Labels, size(bytes).String())
		}
		bars.Rows = append(bars.Rows, bar)
	}
	text := fmt.Sprintf("The plan gave the fullest device %v, and the run's peak was %v.", size(s.PlannedDeviceBytes), size(s.PeakDeviceBytes))
	return report.Section{Title: "Memory", Text: text, Bars: bars}
}
