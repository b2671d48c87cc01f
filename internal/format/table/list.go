package table

import (
	"bytes"
	"iter"
)

// Items gives the items of a list that is written in one cell, without the spaces round them. The list may be in
// brackets, as Python and NumPy print it, and its items are then also freed of their quotes. The separator " " stands
// for any run of white space.
func Items(list []byte, separator string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { eachItem(list, separator, yield) }
}

func eachItem(list []byte, separator string, yield func([]byte) bool) {
	list, bracketed := cutPair(bytes.TrimSpace(list), "[]()")
	for more := len(list) > 0; more; {
		var item []byte
		if separator != " " {
			item, list, more = bytes.Cut(list, []byte(separator))
		} else if i := bytes.IndexAny(list, " \t\r\n"); i >= 0 {
			item, list = list[:i], bytes.TrimSpace(list[i:])
		} else {
			item, more = list, false
		}
		if item = bytes.TrimSpace(item); bracketed {
			item, _ = cutPair(item, `''""`)
		}
		if !yield(item) {
			return
		}
	}
}

// cutPair takes off text's first and last bytes, if they are one of the pairs and the last occurs nowhere between.
func cutPair(text []byte, pairs string) (inside []byte, found bool) {
	for i := 0; i < len(pairs) && len(text) >= 2; i += 2 {
		if text[0] == pairs[i] && bytes.IndexByte(text[1:], pairs[i+1]) == len(text)-2 {
			return bytes.TrimSpace(text[1 : len(text)-1]), true
		}
	}
	return text, false
}
