package model

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/pipe/pipe/schema"
)

// renames turn the names in a file into the model's. A pattern matches a whole name, or its parts up to a dot, and the
// rest of the name stays. Each * in the new name is the text that the same * of the pattern matched.
type renames = schema.Map[string]

func checkRenames(list renames, faults *schema.Faults) {
	for _, r := range list {
		if strings.Count(r.Value, "*") > strings.Count(r.Name, "*") {
			faults.Errorf(r.Place, "%q has more stars than %q; each * repeats what one in the pattern matched", r.Value, r.Name)
		}
	}
}

// rename gives the file's name for each new name. The first pattern that matches holds.
func rename(list renames, names []string) (map[string]string, error) {
	patterns, used := make([]*regexp.Regexp, len(list)), make([]bool, len(list))
	for i, r := range list {
		stars := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(r.Name, ".")), `\*`, `(.+?)`)
		patterns[i] = regexp.MustCompile(`^` + stars + `(\..*|)$`)
	}
	renamed := make(map[string]string, len(names))
	for _, old := range names {
		name := old
		for i, pattern := range patterns {
			if parts := pattern.FindStringSubmatch(old); parts != nil {
				name, used[i] = fill(strings.TrimSuffix(list[i].Value, "."), parts[1:]), true
				break
			}
		}
		if other, taken := renamed[name]; taken {
			return nil, fmt.Errorf("rename turns both %s and %s into %s; give them different names", other, old, name)
		}
		renamed[name] = old
	}
	for i, r := range list {
		if !used[i] {
			return nil, fmt.Errorf("rename's %q renames nothing; write the start of a name, with * for any text. The file has %s", r.Name, some(names))
		}
	}
	return renamed, nil
}

// fill puts the parts in place of the stars, and the last part, which is the rest of the name, at the end.
func fill(name string, parts []string) string {
	var filled strings.Builder
	for i, text := range strings.Split(name, "*") {
		if i > 0 {
			filled.WriteString(parts[i-1])
		}
		filled.WriteString(text)
	}
	return strings.TrimPrefix(filled.String()+parts[len(parts)-1], ".")
}
