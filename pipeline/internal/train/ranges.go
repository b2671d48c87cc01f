package train

import (
	"errors"
	"fmt"
	"math"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// rangeChecker holds a dataset's batches against what the model and the losses need of their fields. It works on the
// host, so that it can name the sample.
type rangeChecker struct {
	phase   *step.Phase
	fields  []stages.Field
	log     hclog.Logger
	numbers []float32
	warned  bool
}

// NewRangeCheck gives the check that a run makes of each batch of a phase, for one goroutine at a time.
func NewRangeCheck(phase *step.Phase, fields []stages.Field, log hclog.Logger) func(*stages.Batch) error {
	return (&rangeChecker{phase: phase, fields: fields, log: log}).check
}

// check refuses a batch with a class number, an index or a probability that has no meaning.
func (c *rangeChecker) check(batch *stages.Batch) error {
	for i, field := range batch.Fields {
		for _, limit := range c.phase.Ranges {
			if limit.Field != c.fields[i].Name {
				continue
			}
			numbers := c.floats(c.fields[i], field)
			where := func(at int) string {
				return fmt.Sprintf("data.%s: the %s of sample %d", c.phase.Name, limit.Field, batch.Indices[at/(len(numbers)/batch.Size)])
			}
			if limit.Probabilities != nil {
				if err := c.checkProbabilities(numbers, limit, where); err != nil {
					return err
				}
			} else if at := firstNonClass(numbers, limit); at >= 0 {
				return fmt.Errorf("%s holds %v, but %s takes whole numbers from 0 to %d; %s", where(at), numbers[at], limit.Reader, limit.Count-1, limit.Advice)
			}
		}
	}
	return nil
}

// floats gives a field's values as the model sees them.
func (c *rangeChecker) floats(field stages.Field, t tensor.Tensor) []float32 {
	if t.DType == tensor.Float32 {
		return t.Float32s()
	}
	size := t.Shape.Size()
	if len(c.numbers) < size {
		c.numbers = make([]float32, size)
	}
	tensor.Convert(tensor.Of(c.numbers[:size]), t)
	field.Scale(c.numbers[:size])
	return c.numbers[:size]
}

// ignored is the number that a range allows beyond its bounds, or NaN, which equals none.
func ignored(limit model.Range) float32 {
	if limit.Ignore == nil {
		return float32(math.NaN())
	}
	return float32(*limit.Ignore)
}

// firstNonClass finds the first value that is not a whole number in the range, or gives -1.
func firstNonClass(numbers []float32, limit model.Range) int {
	count, ignore := float32(limit.Count), ignored(limit)
	for at, value := range numbers {
		if allowed := value >= 0 && value < count && value == float32(int32(value)); !allowed && value != ignore {
			return at
		}
	}
	return -1
}

// slack allows for probabilities that were rounded when they were written down, or interpolated.
const slack = 0.02

func (c *rangeChecker) checkProbabilities(numbers []float32, limit model.Range, where func(at int) string) error {
	ignore := ignored(limit)
	for at, value := range numbers {
		if (value < -slack || value > 1+slack) && value != ignore {
			message := fmt.Sprintf("%s holds %v, but %s takes probabilities from 0 to 1; %s", where(at), value, limit.Reader, limit.Advice)
			if !limit.Probabilities.OnlyWarn {
				return errors.New(message)
			}
			c.warn(message)
			return nil
		}
	}
	row := limit.Probabilities.Row
	for at := 0; row > 0 && !c.warned && at < len(numbers); at += row {
		var sum float32
		for _, value := range numbers[at : at+row] {
			sum += value
		}
		if sum < 1-slack || sum > 1+slack {
			c.warn(fmt.Sprintf("%s has a row that sums to %.4g, but %s takes one-hot rows, or probabilities that sum to 1; "+
				"for several labels a sample use binary_cross_entropy, and for an RGB mask list its colours under colors", where(at), sum, limit.Reader))
		}
	}
	return nil
}

// warn gives one warning for a dataset.
func (c *rangeChecker) warn(message string) {
	if !c.warned {
		c.warned = true
		c.log.Warn(message, warning.Key, warning.NotProbabilities)
	}
}
