package tree

import (
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	libraryError      = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	startsBang        = regexp.MustCompile(`(^|[:-]\s|[\[,])\s*!`)
	bareBraces        = regexp.MustCompile(`[\[{][^"']*\$\{`)
	colonWithoutSpace = regexp.MustCompile(`^[\s-]*\w+:[^\s/]`)
)

const (
	openQuote = "found unexpected end of stream"
	openFlow  = "did not find expected ',' or "
)

// advice rewords the YAML library's errors, which are matched by their prefix.
var advice = []struct{ problem, message string }{
	{openQuote, "a quote opened on this line is never closed; close it"},
	{openFlow, "a comma or a closing bracket is missing; add it, or put quotes round a value that holds one of , : [ ] { }"},
	{"did not find expected key", "this line does not fit the mapping above; check its indentation and its quotes"},
	{"did not find expected '-'", `this line does not fit the list above; check its indentation and its "- "`},
	{"could not find expected ':'", `this line is not "key: value"; add the colon, with a space after it`},
	{"mapping values are not allowed", `a key cannot start here; check the indentation, or put quotes round a value that holds ": "`},
	{"block sequence entries are not allowed", `a list cannot start here; put each "- " on a line of its own`},
	{"found character that cannot start", "a value cannot start with @, % or `; put quotes round it"},
	{"found unknown escape", `a backslash starts an escape inside double quotes; use single quotes`},
	{"did not find expected hexdecimal", `a backslash starts an escape inside double quotes; use single quotes`},
	{"control characters", "this line holds a control character; remove it, and save the file as UTF-8 text"},
	{"exceeded max depth", TooDeep},
}

// failure is an error of the library. Its line is often that of the enclosing value, not of the mistake.
type failure struct {
	line    int
	problem string
}

func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	parts := libraryError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // 0 if there is none
	return failure{line, parts[2]}
}

// try parses some lines. The blank line ahead of them matters: the library takes its line 0 to mean "unknown".
func try(lines []string, tail string) failure {
	_, err := parseDocuments("\n" + strings.Join(lines, "\n") + "\n" + tail)
	return failureOf(err)
}

// firstFailing returns the number of the line at which the text begins to fail as f does.
func firstFailing(lines []string, tail string, f failure) int {
	return 1 + sort.Search(len(lines), func(i int) bool { return try(lines[:i+1], tail) == f })
}

// diagnose places and explains a syntax error.
func diagnose(source *Source, err error) *Node {
	f := try(source.lines, "")
	if f.problem == "" {
		f = failureOf(err)
	}
	number, problem := locate(source, f)
	line := source.line(number)
	at := source.pos(number, indentation(line)+1, MaxBytes)
	if tab := strings.IndexByte(line[:indentation(line)], '\t'); tab >= 0 {
		return NewInvalid(source.pos(number, tab+1, 1), "YAML forbids tabs in indentation; indent with spaces")
	}
	return NewInvalid(at, "invalid YAML: %s", explain(problem, line))
}

// locate returns the line to blame for f, and the problem there.
func locate(source *Source, f failure) (int, string) {
	lines := source.lines
	var number int
	if strings.HasPrefix(f.problem, openFlow) {
		// The comma keeps the mere end of the text from failing in the same way.
		number = firstFailing(lines, ",", f)
		if number > len(lines) || indentation(source.line(number)) <= indentation(source.line(f.line)) {
			number = f.line // the text has left the bracket behind, so blame the line that opened it
		}
	} else {
		number = firstFailing(lines, "", f)
	}
	number = max(1, min(number, len(lines)))

	// A quote left open runs on to the next quote, and only fails there.
	if before := try(lines[:number-1], ""); before.problem == openQuote {
		return firstFailing(lines[:number-1], "", before), openQuote
	}
	for number > 1 && strings.TrimSpace(source.line(number)) == "" && !strings.Contains(source.line(number), "\t") {
		number--
	}
	return number, f.problem
}

func explain(problem, line string) string {
	switch {
	case !utf8.ValidString(line):
		return "this line is not UTF-8; save the file as UTF-8"
	case strings.HasPrefix(problem, "unknown anchor"):
		return problem + "; define it with & before its first use, or put quotes round a value that starts with *"
	case problem != openQuote && startsBang.MatchString(line):
		return `"!" starts a tag; ` + quoteBang
	case problem != openQuote && bareBraces.MatchString(line):
		return "inside {} or [], put quotes round a value that holds ${name}"
	case colonWithoutSpace.MatchString(line):
		return "a colon needs a space after it; add one"
	}
	for _, a := range advice {
		if strings.HasPrefix(problem, a.problem) {
			return a.message
		}
	}
	return problem + "; check the brackets, and put quotes round a value that starts with punctuation"
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
