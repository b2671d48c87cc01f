package tables

import "context"

func (s *tableSource) FileCount() int { return len(s.files) }

func (s *tableSource) FileNumbers(ctx context.Context) (numbers []int, _ error) {
	for rec, err := range readRecords(ctx, s.files) {
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, rec.file)
	}
	return numbers, nil
}
