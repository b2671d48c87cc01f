package expr

import (
	"fmt"
	"regexp"
	"strings"
)

type tokenKind uint8

const (
	end tokenKind = iota
	number
	name
	symbol
)

type token struct {
	kind tokenKind
	text string
	at   int // the byte at which it starts
}

var patterns = [...]*regexp.Regexp{
	number: regexp.MustCompile(`^(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?`),
	name:   regexp.MustCompile(`^[\pL_][\pL\pN_]*(\.[\pL\pN_]+)*`),
	symbol: regexp.MustCompile(`^(&&|\|\||[<>=!]=|\*\*|\.\.\.|[-+*/<>!(),:\[\]])`),
}

// IsName reports whether an expression can refer to something by this name.
func IsName(text string) bool { return text != "" && patterns[name].FindString(text) == text }

// instead says what to write for the syntax of other languages.
var instead = map[string]string{
	"**": "pow(a, b)", "^": "pow(a, b)", "=": "==", "&": "&&", "|": "||", "@": "matmul(a, b)", "?": "where(c, a, b)",
	"and": "&&", "or": "||", "not": "!", "if": "where(c, a, b)",
}

func scan(text string) ([]token, error) {
	var tokens []token
	for rest := text; ; {
		rest = strings.TrimLeft(rest, " \t\r\n")
		t := token{at: len(text) - len(rest)}
		if rest == "" {
			return append(tokens, t), nil
		}
		for t.kind = number; t.kind <= symbol; t.kind++ {
			if t.text = patterns[t.kind].FindString(rest); t.text != "" {
				break
			}
		}
		if t.text == "" {
			t.text = string([]rune(rest[:min(len(rest), 4)])[0])
			return nil, t.unexpected("")
		}
		tokens, rest = append(tokens, t), rest[len(t.text):]
	}
}

func (t token) unexpected(wanted string) error {
	if t.kind == end {
		return fmt.Errorf("the expression ends where it needs %s", wanted)
	}
	hint := ""
	if use, ok := instead[t.text]; ok {
		hint = "; write " + use
	} else if wanted != "" {
		hint = "; expected " + wanted
	}
	return fmt.Errorf("the expression has an unexpected %q at character %d%s", t.text, t.at+1, hint)
}
