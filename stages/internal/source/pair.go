package source

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pipe/pipe/internal/storage"
)

// FieldFiles is the files of one field, of which each sample has one.
type FieldFiles struct {
	Field   string
	Lists   []storage.Listing // of each of the field's paths
	Listing storage.Listing   // joins them
}

// SetLists gives the field its files.
func (c *FieldFiles) SetLists(lists []storage.Listing) {
	c.Lists, c.Listing = lists, storage.Merge(lists)
}

// IsRemote reports whether reading any of the files waits for a server.
func (c *FieldFiles) IsRemote() bool {
	return slices.ContainsFunc(c.Lists, func(l storage.Listing) bool { return storage.IsRemote(l.Root) })
}

// separators divide the words of a file's name.
const separators = "_-. /"

// pairingRules turn file names into keys. Two files of different fields are partners if their keys are equal.
// The first rule that finds a partner for every file is used.
var pairingRules = []func(stems []string) []string{
	slices.Clone[[]string],
	withoutMaskWord,
	withoutSharedEnd,
	func(stems []string) []string { return withoutSharedStart(withoutSharedEnd(stems)) },
	withoutChannelNumber,
}

// PairWith puts the field's files in the order of their partners in the leader. A field that is a single
// file is not paired by name: its pages are taken in order.
func (c *FieldFiles) PairWith(leader *FieldFiles) error {
	if c == leader || c.Listing.IsOneFile() {
		return nil
	}
	ours, theirs := c.stems(), leader.stems()
	var best pairing
	for i, rule := range pairingRules {
		ourKeys, theirKeys := rule(ours), rule(theirs)
		if len(c.Lists) == len(leader.Lists) && len(slices.Compact(slices.Sorted(slices.Values(theirs)))) < len(theirs) {
			c.markLists(ourKeys)
			leader.markLists(theirKeys)
		}
		if p := pair(theirKeys, ourKeys); i == 0 || p.unpaired() < best.unpaired() {
			best = p
		}
		if best.unpaired() == 0 {
			files := make([]string, len(c.Listing.Files))
			for j, partner := range best.partners {
				files[j] = c.Listing.Files[partner]
			}
			c.Listing.Files = files
			return nil
		}
	}
	unpaired, other, file := leader, c, 0
	if len(best.leaders) > 0 {
		file = best.leaders[0]
	} else {
		unpaired, other, file = c, leader, best.followers[0]
	}
	advice := "files pair by name, as 7.png does with 7.tif or 7_mask.png"
	if all := slices.Concat(ours, theirs); slices.ContainsFunc(all, func(stem string) bool {
		name, second := strings.CutSuffix(stem, "_0001")
		return second && slices.Contains(all, name) && slices.Contains(all, name+"_0000")
	}) {
		advice = "nnU-Net keeps each channel in a file of its own, so give each a field, with a glob such as imagesTr/*_0000.png"
	}
	return fmt.Errorf("%s is without a partner of its own in field %q%s; %s",
		unpaired.Listing.Path(file), other.Field, AndOthers(best.unpaired()-1), advice)
}

func (c *FieldFiles) stems() (all []string) {
	for _, l := range c.Lists {
		all = append(all, stems(l)...)
	}
	return all
}

// markLists adds to each file's key which of the field's paths it comes from, for when several of them have the same names.
func (c *FieldFiles) markLists(keys []string) {
	for i, l := range c.Lists {
		for j := range l.Files {
			keys[j] = fmt.Sprint(i, "/", keys[j])
		}
		keys = keys[len(l.Files):]
	}
}

// pairing is the outcome of one rule.
type pairing struct {
	partners           []int // the index of each leader file's partner
	leaders, followers []int // the files that have no partner, or that share their key with another
}

func (p pairing) unpaired() int { return len(p.leaders) + len(p.followers) }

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

// stems gives each file's name without its extension, and without the folders that the glob names literally,
// so that */images/* and */masks/* give the same stems.
func stems(l storage.Listing) []string {
	literal := slices.DeleteFunc(strings.Split(l.Pattern, "/"), storage.IsGlob)
	stems := make([]string, len(l.Files))
	for i, file := range l.Files {
		if len(literal) > 0 {
			parts := strings.Split(file, "/")
			for j := range parts {
				if slices.Contains(literal, parts[j]) {
					parts[j] = ""
				}
			}
			file = strings.Join(parts, "/")
		}
		file = strings.TrimSuffix(file, ".gz")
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

// withoutChannelNumber drops the end that nnU-Net gives to all the files of one channel, from _0000 to _0099.
func withoutChannelNumber(stems []string) []string {
	end, keys := channelNumber.FindString(stems[0]), make([]string, len(stems))
	for i, stem := range stems {
		var found bool
		if keys[i], found = strings.CutSuffix(stem, end); !found {
			return slices.Clone(stems)
		}
	}
	return keys
}

var channelNumber = regexp.MustCompile(`_00\d\d$`)

// withoutSharedEnd drops the last words that all stems have, such as _leftImg8bit. It stops at a word that starts
// with a digit, which is likely to tell one sample from another.
func withoutSharedEnd(stems []string) []string {
	keys := slices.Clone(stems)
	for {
		at := strings.LastIndexAny(keys[0], separators)
		word := keys[0][max(at, 0):]
		if at <= 0 || strings.IndexAny(word, "0123456789") == 1 || slices.ContainsFunc(keys, func(key string) bool { return !strings.HasSuffix(key, word) }) {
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
