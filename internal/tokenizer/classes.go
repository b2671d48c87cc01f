package tokenizer

import (
	"sort"
	"unicode/utf8"
)

// class is a set of a character's properties. They do not come from package unicode, because tokenizers takes them from
// four libraries with tables of different ages, and a letter that one of them does not know yet gets other ids.
type class uint16

// classRun is the class of all characters from first up to the next run.
type classRun struct {
	first rune
	class class
}

var asciiClasses = func() (classes [utf8.RuneSelf]class) {
	for r := range classes {
		classes[r] = searchClass(rune(r))
	}
	return classes
}()

func searchClass(r rune) class {
	return classRuns[sort.Search(len(classRuns), func(i int) bool { return classRuns[i].first > r })-1].class
}

// has reports whether a character has any of the properties.
func (c class) has(r rune) bool {
	if r < utf8.RuneSelf {
		return asciiClasses[r]&c != 0
	}
	return searchClass(r)&c != 0
}

// span is the length in bytes of the text's first characters that have any of the properties.
func (c class) span(text string) int {
	for i, r := range text {
		if !c.has(r) {
			return i
		}
	}
	return len(text)
}

// spanWithout is the length in bytes of the text's first characters that have none of the properties.
func (c class) spanWithout(text string) int {
	for i, r := range text {
		if c.has(r) {
			return i
		}
	}
	return len(text)
}

// firstRune and lastRune give U+FFFD for an empty text, which is no letter, number, space or part of a word.
func firstRune(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}

func lastRune(text string) rune {
	r, _ := utf8.DecodeLastRuneInString(text)
	return r
}
