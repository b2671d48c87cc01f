package step

import "github.com/pipe/pipe/internal/autodiff"

// fieldsRead names the fields that the model reads, and the others that the losses and the metrics do.
func (f *forward) fieldsRead(in Input) (inputs, targets []string) {
	measures := []node{f.loss}
	for _, tally := range f.tallies {
		measures = append(measures, tally.Sum)
	}
	byModel, byMeasures := autodiff.Ancestors(f.net.Output()), autodiff.Ancestors(measures...)
	for _, field := range in.Fields {
		if value := f.net.Batch.Fields[field.Name]; byModel[value] {
			inputs = append(inputs, field.Name)
		} else if byMeasures[value] {
			targets = append(targets, field.Name)
		}
	}
	return inputs, targets
}
