package op

import (
	"fmt"

	"github.com/pipe/pipe/internal/random"
)

// uniform draws the one number of an op that has the options lower and upper.
func uniform(lower, upper float64, key random.Key) float64 {
	return lower + (upper-lower)*key.Float64(0)
}

// checkOrder checks those options.
func checkOrder(lower, upper float64) error {
	if lower > upper {
		return fmt.Errorf("has lower %v above upper %v; swap them", lower, upper)
	}
	return nil
}
