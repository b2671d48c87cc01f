package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Suggest ends a message about a word that is not among the choices. It returns `; did you mean "x"?` if a
// choice is near, else "; use one of a, b, c" (cut when long), or "" if there are no choices.
func Suggest(word string, choices []string) string {
	const longest = 24
	switch near := nearest(word, choices); {
	case near != "":
		return fmt.Sprintf("; did you mean %q?", near)
	case len(choices) == 0:
		return ""
	case len(choices) > longest:
		return fmt.Sprintf("; use one of %s and %d more", strings.Join(choices[:longest], ", "), len(choices)-longest)
	}
	return "; use one of " + strings.Join(choices, ", ")
}

// foreignNames maps other frameworks' names to ours, where edit distance would find no name or the wrong one.
var foreignNames = map[string]string{
	"gpu": "cuda", "lr": "learning_rate", "fp16": "float16", "bf16": "bfloat16", "half": "float16", "float": "float32",
	"linear": "dense", "out_channels": "filters", "out_features": "units", "strides": "stride", "ignore_index": "ignore",
}

// nearest returns the choice that word most likely stands for, or "".
func nearest(word string, choices []string) string {
	const longestName = 64
	word = strings.ToLower(word)
	if len(word) > longestName {
		return ""
	}
	if ours := foreignNames[word]; ours != "" && slices.Contains(choices, ours) {
		return ours
	}
	best, least := "", max(1, len(word)/3)+1
	for _, choice := range choices {
		if len(choice) > longestName {
			continue
		}
		// A typo never replaces every letter of a short name.
		if d := editDistance(word, strings.ToLower(choice)); d < least && d < max(len(word), len(choice)) {
			best, least = choice, d
		}
	}
	if best != "" {
		return best
	}
	// Other tools' names are often longer or shorter by a word: kernel_size, use_bias, conv.
	for _, choice := range choices {
		if isEndOf(word, choice) || isEndOf(choice, word) {
			if best != "" {
				return "" // Two choices fit equally well.
			}
			best = choice
		}
	}
	return best
}

func isEndOf(part, whole string) bool {
	return len(part) >= 4 && (strings.HasPrefix(whole, part) || strings.HasSuffix(whole, part))
}

// editDistance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func editDistance(a, b string) int {
	cost := make([][]int, len(a)+1) // cost[i][j] is the distance from a[:i] to b[:j]
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			default:
				cost[i][j] = 1 + min(cost[i-1][j], cost[i][j-1], cost[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					cost[i][j] = min(cost[i][j], 1+cost[i-2][j-2])
				}
			}
		}
	}
	return cost[len(a)][len(b)]
}
