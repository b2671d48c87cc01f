package source

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// separators part the words of a file's name.
const separators = "_-. /"

// pairingRules each reduce the stems of one field's files to keys, which partners share. The first rule
// that pairs every file is used.
var pairingRules = []func(stems []string) []string{
	slices.Clone[[]string],
	withoutMaskWord,
	withoutSharedEnd,
	func(stems []string) []string { return withoutSharedStart(withoutSharedEnd(stems)) },
}

// pairWith puts the column's files in the order of their partners in the leader. A file that the spec names
// outright needs no partner: its pages go in order.
func (c *imageColumn) pairWith(leader *imageColumn) error {
	if c == leader || c.named {
		return nil
	}
	ours, theirs := c.stems(), leader.stems()
	var best pairing
	for i, rule := range pairingRules {
		if p := pair(rule(theirs), rule(ours)); i == 0 || p.left() < best.left() {
			best = p
		}
		if best.left() == 0 {
			files := make([]string, len(c.files))
			for j, partner := range best.partners {
				files[j] = c.files[partner]
			}
			c.files = files
			return nil
		}
	}
	lonely, other, file := leader, c, 0
	if len(best.leaders) > 0 {
		file = best.leaders[0]
	} else {
		lonely, other, file = c, leader, best.followers[0]
	}
	return fmt.Errorf("%s is without a partner of its own in field %q%s; files pair by name, as 7.png does with 7.tif or 7_mask.png",
		lonely.path(file), other.Name, andOthers(best.left()-1))
}

// pairing is the outcome of one rule.
type pairing struct {
	partners           []int // of each leader
	leaders, followers []int // that have none, or share their key with another
}

func (p pairing) left() int { return len(p.leaders) + len(p.followers) }

func pair(leaders, followers []string) pairing {
	p := pairing{partners: make([]int, len(leaders))}
	free, taken := make(map[string]int, len(followers)), make([]bool, len(followers))
	for i, key := range slices.Backward(followers) {
		free[key] = i
	}
	for i, key := range leaders {
		partner, found := free[key]
		if !found {
			p.leaders = append(p.leaders, i)
			continue
		}
		p.partners[i], taken[partner] = partner, true
		delete(free, key)
	}
	for i := range followers {
		if !taken[i] {
			p.followers = append(p.followers, i)
		}
	}
	return p
}

// stems gives each file's name without its extension, and without the folders that the glob spells out:
// */images/* and */masks/* then give the same.
func (l *listing) stems() []string {
	spelt := slices.DeleteFunc(strings.Split(l.pattern, "/"), isGlob)
	stems := make([]string, len(l.files))
	for i, file := range l.files {
		if len(spelt) > 0 {
			parts := strings.Split(file, "/")
			for j := range parts {
				if slices.Contains(spelt, parts[j]) {
					parts[j] = ""
				}
			}
			file = strings.Join(parts, "/")
		}
		stems[i] = strings.Trim(strings.TrimSuffix(file, path.Ext(file)), "/")
	}
	return stems
}

// withoutMaskWord drops a last word such as _mask from the stems that have one.
func withoutMaskWord(stems []string) []string {
	words := []string{"mask", "masks", "label", "labels", "seg", "segmentation", "gt"}
	keys := slices.Clone(stems)
	for i, stem := range stems {
		if at := strings.LastIndexAny(stem, separators); at > 0 && slices.Contains(words, strings.ToLower(stem[at+1:])) {
			keys[i] = stem[:at]
		}
	}
	return keys
}

// withoutSharedEnd drops the last words that all stems have, such as _leftImg8bit. It stops at a word that starts
// with a digit, which is likely to tell one sample from another.
func withoutSharedEnd(stems []string) []string {
	keys := slices.Clone(stems)
	for {
		at := strings.LastIndexAny(keys[0], separators)
		word := keys[0][max(at, 0):]
		if at <= 0 || countDigits(word[1:]) > 0 || slices.ContainsFunc(keys, func(key string) bool { return !strings.HasSuffix(key, word) }) {
			return keys
		}
		for i := range keys {
			keys[i] = strings.TrimSuffix(keys[i], word)
		}
	}
}

// withoutSharedStart drops what comes before the first digit, such as img_, if that is the same in all stems.
func withoutSharedStart(stems []string) []string {
	start := func(stem string) string { return stem[:max(strings.IndexFunc(stem, unicode.IsDigit), 0)] }
	shared, keys := start(stems[0]), make([]string, len(stems))
	for i, stem := range stems {
		if start(stem) != shared {
			return stems
		}
		keys[i] = stem[len(shared):]
	}
	return keys
}
