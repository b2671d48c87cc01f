package remotetest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Commit is the one commit of each of a Hub's repositories, to which the branch main points.
const Commit = "0123456789abcdef0123456789abcdef01234567"

// Hub serves the folders OWNER/NAME and datasets/OWNER/NAME in Dir as repositories.
type Hub struct {
	Dir string
	// Token, if set, is the only one that is accepted, and every repository is gated.
	Token string
	// LargeFiles, if set, is the URL of a Web server of Dir, to which all but JSON files are redirected.
	LargeFiles string
}

var (
	resolvePath = regexp.MustCompile(`^/((?:datasets/)?[^/]+/[^/]+)/resolve/([^/]+)/(.+)$`)
	treePath    = regexp.MustCompile(`^/(?:models/)?((?:datasets/)?[^/]+/[^/]+)/tree/([^/]+)/?(.*)$`)
)

func (h Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, parts := h.resolve, resolvePath.FindStringSubmatch(r.URL.Path)
	if rest, found := strings.CutPrefix(r.URL.Path, "/api"); found {
		answer, parts = h.tree, treePath.FindStringSubmatch(rest)
	}
	if parts == nil {
		http.NotFound(w, r)
		return
	}
	repository, revision, file := parts[1], parts[2], parts[3]
	switch _, err := os.Stat(filepath.Join(h.Dir, repository)); {
	case err != nil:
		hubError(w, http.StatusUnauthorized, "RepoNotFound")
	case h.Token != "" && r.Header.Get("Authorization") != "Bearer "+h.Token:
		hubError(w, http.StatusUnauthorized, "GatedRepo")
	case revision != "main" && revision != Commit:
		hubError(w, http.StatusNotFound, "RevisionNotFound")
	default:
		answer(w, r, repository, file)
	}
}

func hubError(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Error-Code", code)
	w.WriteHeader(status)
}

func (h Hub) resolve(w http.ResponseWriter, r *http.Request, repository, file string) {
	w.Header().Set("X-Repo-Commit", Commit)
	file = path.Join(repository, file)
	content, err := os.ReadFile(filepath.Join(h.Dir, file))
	switch tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content)); {
	case err != nil:
		hubError(w, http.StatusNotFound, "EntryNotFound")
	case h.LargeFiles == "" || path.Ext(file) == ".json":
		w.Header().Set("ETag", tag)
		serveFile(w, r, h.Dir, file)
	default:
		w.Header().Set("X-Linked-Etag", tag)
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(content)))
		http.Redirect(w, r, h.LargeFiles+(&url.URL{Path: "/" + file}).EscapedPath()+"?Signature=signed-by-the-hub", http.StatusFound)
	}
}

// tree lists a folder, two entries to a page.
func (h Hub) tree(w http.ResponseWriter, r *http.Request, repository, folder string) {
	entries, err := os.ReadDir(filepath.Join(h.Dir, repository, folder))
	if err != nil {
		hubError(w, http.StatusNotFound, "EntryNotFound")
		return
	}
	start, _ := strconv.Atoi(r.FormValue("cursor")) // The first page has none.
	end := min(start+2, len(entries))
	if end < len(entries) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?cursor=%d>; rel="next"`, r.Host, r.URL.EscapedPath(), end))
	}
	page := []map[string]string{}
	for _, entry := range entries[start:end] {
		page = append(page, map[string]string{"type": "file", "path": path.Join(folder, entry.Name())})
		if entry.IsDir() {
			page[len(page)-1]["type"] = "directory"
		}
	}
	_ = json.NewEncoder(w).Encode(page) // The client may have gone.
}
