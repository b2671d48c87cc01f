package main

import (
	"fmt"
	"math/rand/v2"
)

// writeReviews writes one-line reviews. The new ones use words that the others lack, so only a model that knows English
// can label them.
func writeReviews(dir string, rng *rand.Rand) error {
	oneOf := func(words ...string) string { return words[rng.IntN(len(words))] }
	verdicts := map[string][]string{
		"good": {"great", "excellent", "a joy", "lovely", "very good", "worth every penny", "better than I hoped"},
		"bad":  {"awful", "terrible", "a mess", "dull", "very poor", "a waste of money", "worse than I feared"},
	}
	table := []byte("text,rating\n")
	for range 200 {
		rating := oneOf("good", "bad")
		table = fmt.Appendf(table, "\"%sthe %s was %s.\",%s\n",
			oneOf("", "Honestly, ", "We went on Sunday, and ", "I think "), oneOf("film", "food", "hotel", "book", "concert"), oneOf(verdicts[rating]...), rating)
	}
	if err := writeFile(dir, "reviews.csv", table); err != nil {
		return err
	}
	return writeFile(dir, "new-reviews.csv", []byte("text\nThe play was wonderful.\nWhat a dreadful meal.\n"))
}
