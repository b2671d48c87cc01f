package remote

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/storage/diskcache"
	"github.com/pipe/pipe/internal/storage/location"
)

// This file holds what the machine knows without the hub: the settings and the cache of Hugging Face's own client, which
// is only read, and the entries that earlier runs have left in ours.

var errOffline = errors.New("HF_HUB_OFFLINE is set; unset it for one run")

var (
	isCommit = regexp.MustCompile(`^[0-9a-f]{40}$`).MatchString
	isHash   = regexp.MustCompile(`^[0-9a-f]{40,64}$`).MatchString
)

func hubEndpoint() string {
	return strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
}

func hubOffline() bool {
	return isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))
}

func isTrue(text string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(text))
}

func hubToken() string {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return ""
	}
	token := cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))
	if token == "" {
		stored, _ := os.ReadFile(cmp.Or(pathVariable("HF_TOKEN_PATH"), filepath.Join(hubHome(), "token"))) // Most users have none.
		token = string(stored)
	}
	return strings.TrimSpace(token)
}

func hubHome() string {
	return cmp.Or(pathVariable("HF_HOME"), filepath.Join(cmp.Or(pathVariable("XDG_CACHE_HOME"), inHome(".cache")), "huggingface"))
}

// pathVariable reads a path from the environment, where it may start with ~.
func pathVariable(name string) string {
	if rest, found := strings.CutPrefix(os.Getenv(name), "~/"); found {
		return inHome(rest)
	}
	return os.Getenv(name)
}

func inHome(name string) string {
	home, _ := os.UserHomeDir() // Without one, the file is not found.
	return filepath.Join(home, name)
}

// inHubCache gives a path in a repository's folder of Hugging Face's cache.
func inHubCache(f location.HubFile, names ...string) string {
	kind := "models--"
	if f.Dataset {
		kind = "datasets--"
	}
	root := cmp.Or(pathVariable("HF_HUB_CACHE"), pathVariable("HUGGINGFACE_HUB_CACHE"), filepath.Join(hubHome(), "hub"))
	return filepath.Join(root, kind+strings.ReplaceAll(f.Repository, "/", "--"), filepath.Join(names...))
}

// snapshotFile and blobFile give "" unless they are given a hash, so that no server can choose a path.
func snapshotFile(f location.HubFile, commit string) string {
	if !isCommit(commit) {
		return ""
	}
	return inHubCache(f, "snapshots", commit, f.File)
}

func blobFile(f location.HubFile, etag string) string {
	if !isHash(etag) {
		return ""
	}
	return inHubCache(f, "blobs", etag)
}

// localObject is nil unless there is a file at path.
func localObject(address, path string) *Object {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return &Object{url: address, size: info.Size(), version: path, localCopy: path}
}

func entryKey(f location.HubFile) diskcache.Key { return diskcache.KeyOf("entry\n" + resolveURL(f)) }

func (h *hub) remember(key diskcache.Key, answer any) {
	if text, err := json.Marshal(answer); err == nil {
		_, _ = h.client.cache.Put(key, text) // Storing a file's bytes reports a cache that cannot be written.
	}
}

func (h *hub) recall(key diskcache.Key, maxBytes int, answer any) bool {
	text, ok := h.client.cache.Get(key, make([]byte, maxBytes))
	return ok && json.Unmarshal(text, answer) == nil
}

// statOffline looks in the caches for a file that the hub has not described, for the given reason.
func (h *hub) statOffline(address string, f location.HubFile, reason error) (*Object, error) {
	commit := f.Revision
	if !isCommit(commit) {
		ref, _ := os.ReadFile(inHubCache(f, "refs", f.Revision)) // Without it there is no snapshot.
		commit = strings.TrimSpace(string(ref))
	}
	o := localObject(address, snapshotFile(f, commit))
	var entry hubEntry
	recalled := h.recall(entryKey(f), 1024, &entry)
	unreachable := errors.Is(reason, errOffline) || !h.client.web.answered.Load()
	if (o != nil || recalled) && unreachable && !hubOffline() {
		h.unreachable.Store(hubEndpoint(), reason) // The model's other files need not wait for the same failure.
	}
	switch {
	case o != nil:
		return o, nil
	case recalled:
		return h.object(address, f, entry)
	case isCommit(commit) && localObject(address, inHubCache(f, ".no_exist", commit, f.File)) != nil:
		return h.object(address, f, hubEntry{Missing: true})
	case !unreachable:
		return nil, reason
	}
	// Hugging Face's client may have fetched the model without ever asking for one of its optional files.
	if _, err := os.Stat(snapshotFile(location.HubFile{Dataset: f.Dataset, Repository: f.Repository}, commit)); err == nil {
		return nil, absent("it is in no cache on this machine, and " + describe(reason))
	}
	return nil, errors.New("it is in no cache on this machine, and " + describe(reason))
}
