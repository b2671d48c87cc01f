package main

import (
	"fmt"
	"math/rand/v2"
)

// writeTales writes very short stories of one pattern, whose words a small language model can learn in seconds.
func writeTales(dir string, rng *rand.Rand) error {
	oneOf := func(words ...string) string { return words[rng.IntN(len(words))] }
	var text []byte
	for range 2000 {
		text = fmt.Appendf(text, "Once upon a time, a %s %s %s %s. It was %s.\n",
			oneOf("little", "clever", "sleepy", "hungry"),
			oneOf("fox", "bear", "rabbit", "goose", "mouse"),
			oneOf("found a key", "lost its hat", "baked a pie", "met the king"),
			oneOf("in the forest", "by the river", "on a hill"),
			oneOf("glad", "very proud", "late for tea"))
	}
	return writeFile(dir, "tales.txt", text)
}
