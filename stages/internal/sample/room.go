package sample

import (
	"fmt"

	"github.com/pipe/pipe/schema"
)

// CheckRoom refuses to hold count things of a size that could never fit here. Go cannot survive trying.
func CheckRoom(count, bytes int) error {
	if most := room(); bytes > 0 && count > most/bytes {
		return fmt.Errorf("it would hold %.3g GB in memory, and this process may have %v", float64(count)*float64(bytes)/1e9, schema.Bytes(most))
	}
	return nil
}
