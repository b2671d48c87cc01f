package remote_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/storage/remote/remotetest"
)

func TestTheHubsRefusalsSayWhatToDo(t *testing.T) {
	s := newHubLike(t, remotetest.Hub{Token: "hf_right"})
	url, content := s.put("config.json", 10)
	wantFailure(t, url, "owner/name is gated", "accept its terms at "+s.URL+"/owner/name", "HF_TOKEN")
	wantFailure(t, "hf://owner/other/a", "does not exist, or is private")
	write(t, filepath.Join(os.Getenv("HF_HOME"), "token"), "hf_right\n")
	wantContent(t, url, content)
	wantFailure(t, "hf://owner/name@v9/a", `no revision "v9"`)
	s.Break(answering(http.StatusUnauthorized, "X-Error-Message", "Invalid credentials in Authorization header"))
	wantFailure(t, s.root+"/b", "refused the token")
}

func TestLargeFilesComeFromElsewhereWithoutTheToken(t *testing.T) {
	var files http.Handler
	elsewhere := remotetest.StartAnother(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { files.ServeHTTP(w, r) }))
	s := newHubLike(t, remotetest.Hub{Token: "hf_right", LargeFiles: elsewhere.URL})
	files = remotetest.Web(filepath.Join(s.dir, "../.."))
	t.Setenv("HF_TOKEN", "hf_right")
	url, content := s.put("model.safetensors", 3*mib)

	elsewhere.Break(atFirst(1, answering(http.StatusForbidden))) // The signature has expired.
	wantContent(t, url, content)
	if requests, _ := s.Take(); len(requests) != 2 {
		t.Errorf("the hub was asked %d times, and not once for each signature", len(requests))
	}
	requests, _ := elsewhere.Take()
	for _, r := range requests {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token left the hub")
		}
	}
}

func TestARenamedRepositoryIsFollowed(t *testing.T) {
	s := newHub(t)
	_, content := s.put("a", 10)
	s.Break(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if rest, old := strings.CutPrefix(r.URL.Path, "/owner/old"); old {
			http.Redirect(w, r, "/owner/name"+rest, http.StatusTemporaryRedirect)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	wantContent(t, "hf://owner/old/a", content)
}

func TestAModelsFilesComeFromOneCommit(t *testing.T) {
	s := newHub(t)
	first, content := s.put("a", 10)
	second, old := s.put("b", 10)
	wantContent(t, first, content)
	s.Break(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/main/") {
			answering(http.StatusOK, "X-Repo-Commit", strings.Repeat("f", 40), "ETag", `"new"`, "Content-Length", "0")(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	wantContent(t, second, old)
}

func TestWhatWasFetchedServesWithoutTheHub(t *testing.T) {
	s := newHub(t)
	url, content := s.put("data/a.csv", 10)
	unread, _ := s.put("b", 10)
	check := func() {
		t.Helper()
		wantFiles(t, s.root+"/data/*.csv", "a.csv")
		wantContent(t, url, content)
		if _, err := read(t, s.root+"/optional.json"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing file gave %v", err)
		}
	}
	check()

	t.Setenv("HF_HUB_OFFLINE", "1")
	s.restart()
	check()
	wantFailure(t, unread, "in no cache", "HF_HUB_OFFLINE")
	if requests, _ := s.Take(); len(requests) > 0 {
		t.Errorf("offline, the hub was asked for %v", requests[0].URL)
	}

	t.Setenv("HF_HUB_OFFLINE", "")
	s.Close()
	s.restart()
	check()
}

func TestHuggingFacesOwnCacheIsRead(t *testing.T) {
	s := newHub(t)
	url, content := s.put("model.safetensors", 1000)
	cache := filepath.Join(os.Getenv("HF_HOME"), "hub", "models--owner--name")
	write(t, filepath.Join(cache, "refs", "main"), remotetest.Commit)
	write(t, filepath.Join(cache, "snapshots", remotetest.Commit, "model.safetensors"), string(content))
	wantContent(t, url, content)
	if _, sent := s.Take(); sent > 0 {
		t.Errorf("%d bytes were fetched", sent)
	}

	t.Setenv("HF_HUB_OFFLINE", "true")
	must(t, os.RemoveAll(os.Getenv("PIPE_CACHE_DIR")))
	s.restart()
	wantContent(t, url, content)
	if _, err := storage.Stat(t.Context(), s.root+"/optional.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that the snapshot lacks gave %v", err)
	}
}

func TestTheHubCannotChooseALocalFile(t *testing.T) {
	s := newHub(t)
	write(t, filepath.Join(os.Getenv("HF_HOME"), "hub", "a"), "local")
	s.Break(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("X-Repo-Commit", "../..")
		w.Header().Set("ETag", `"../../a"`)
		_, _ = w.Write([]byte("other"))
	})
	wantContent(t, s.root+"/a", []byte("other"))
}
