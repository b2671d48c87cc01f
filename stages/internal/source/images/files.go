package images

import (
	"context"

	"github.com/pipe/pipe/stages/internal/sample"
)

// namingColumn is the column whose files stand for the samples: that of the field "image", or else the first.
func (s *imageSource) namingColumn() *column {
	return s.columns[max(sample.Index(s.info.Fields, "image"), 0)]
}

func (s *imageSource) FileCount() int { return len(s.namingColumn().files.Listing.Files) }

func (s *imageSource) FileNumbers(context.Context) (numbers []int, _ error) {
	for _, image := range s.namingColumn().images {
		numbers = append(numbers, image.file)
	}
	return numbers, nil
}
