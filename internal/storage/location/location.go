// Package location handles the text that says where a file is: a local path, or a URL of S3, the web or the Hugging Face
// hub. It touches neither a disk nor the network.
package location

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

// The schemes that can be read.
const (
	S3    = "s3"
	Hub   = "hf"
	HTTP  = "http"
	HTTPS = "https"
)

// Scheme is one of the constants, or "" for any other location.
func Scheme(location string) string {
	switch scheme, _, found := strings.Cut(location[:min(len(location), len("https://"))], "://"); {
	case found && (scheme == S3 || scheme == Hub || scheme == HTTP || scheme == HTTPS):
		return scheme
	default:
		return ""
	}
}

// IsRemote reports whether a location is a URL that can be read.
func IsRemote(location string) bool { return Scheme(location) != "" }

// IsWeb reports whether a location is an HTTP or HTTPS URL. Only those have a query, and escapes such as %20.
func IsWeb(location string) bool { return strings.HasPrefix(Scheme(location), HTTP) }

// split cuts a URL into its scheme and host, its path, which is empty or starts with a slash, and its query with the ?.
func split(location string) (origin, file, query string) {
	if i := strings.IndexByte(location, '?'); i >= 0 && IsWeb(location) {
		location, query = location[:i], location[i:]
	}
	host := len(Scheme(location)) + len("://")
	if i := strings.IndexByte(location[host:], '/'); i >= 0 {
		return location[:host+i], location[host+i:], query
	}
	return location, "", query
}

// Join gives the location of a name, which may have slashes, below a folder. A web folder's query is kept.
func Join(folder, name string) string {
	if !IsRemote(folder) {
		return filepath.Join(folder, filepath.FromSlash(name))
	}
	if IsWeb(folder) {
		name = (&url.URL{Path: name}).EscapedPath()
	}
	origin, file, query := split(folder)
	return origin + strings.TrimSuffix(path.Join("/", file, name), "/") + query
}

// Dir gives the folder that holds a location. That of a bucket or a host is itself.
func Dir(location string) string {
	if !IsRemote(location) {
		return filepath.Dir(location)
	}
	origin, file, query := split(location)
	return origin + parent(file) + query
}

func parent(file string) string { return file[:max(strings.LastIndexByte(file, '/'), 0)] }

// Base gives the last name in a location.
func Base(location string) string {
	if !IsRemote(location) {
		return filepath.Base(location)
	}
	_, file, _ := split(location)
	name := file[strings.LastIndexByte(file, '/')+1:]
	if unescaped, err := url.PathUnescape(name); err == nil && IsWeb(location) {
		return unescaped
	}
	return name
}

// Check refuses a URL that cannot name anything. Its error does not repeat the URL.
func Check(location string) error {
	switch Scheme(location) {
	case S3:
		if bucket, _ := Bucket(location); bucket == "" || strings.ContainsAny(bucket, ":@*?") {
			return errors.New("does not name a bucket; write s3://BUCKET/KEY, and give any keys in the environment")
		}
	case Hub:
		_, err := ParseHub(location)
		return err
	case HTTP, HTTPS:
		if u, err := url.Parse(location); err != nil || u.Hostname() == "" {
			return fmt.Errorf("is not a valid URL; write %s://HOST/FILE, with escapes such as %%25 for %%", Scheme(location))
		}
	}
	return nil
}

// Bucket cuts an S3 URL into its bucket and its key.
func Bucket(location string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(location, S3+"://"), "/")
	return bucket, key
}
