package source

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// AsUTF8 writes each byte of a file's name that is not UTF-8 as in a URL, such as %E9, since specs and results are text.
func AsUTF8(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	var text strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, "%%%02X", name[0])
		} else {
			text.WriteRune(r)
		}
		name = name[size:]
	}
	return text.String()
}

// AndOthers follows the first of several things in a message, and counts the rest.
func AndOthers(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" (as are %d more)", n)
}
