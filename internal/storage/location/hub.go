package location

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// HubFile is what hf://[datasets/]OWNER/NAME[@REVISION][/FILE] names.
type HubFile struct {
	Dataset    bool
	Repository string // OWNER/NAME
	Revision   string
	File       string // empty for the repository itself
}

// A revision has a slash only if that is escaped, or if it is one of the hub's own refs.
var hubSyntax = regexp.MustCompile(`^hf://(datasets/)?([\w.-]+/[\w.-]+)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/(.*))?$`)

// ParseHub reads a URL of the hub. No part of the result leads out of a folder that it is joined to.
func ParseHub(location string) (HubFile, error) {
	parts := hubSyntax.FindStringSubmatch(location)
	if parts == nil {
		return HubFile{}, errors.New("does not name a repository; write hf://OWNER/NAME/FILE, with any @REVISION after the name")
	}
	f := HubFile{Dataset: parts[1] != "", Repository: parts[2], Revision: "main", File: strings.TrimSuffix(parts[4], "/")}
	if parts[3] != "" {
		f.Revision = strings.ReplaceAll(parts[3], "%2F", "/")
	}
	if all := f.Repository + "/" + f.Revision + "/" + f.File; strings.Contains(all, `\`) || slices.Contains(strings.Split(all, "/"), "..") {
		return HubFile{}, errors.New(`has .. or \ in it, which no file on the hub has`)
	}
	return f, nil
}
