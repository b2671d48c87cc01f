package remote_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/storage/remote/remotetest"
)

const mib = 1 << 20

// store is a server, with the folder whose files it has below the URL root.
type store struct {
	*remotetest.Server
	t         *testing.T
	dir, root string
	settings  storage.Settings
}

func newStore(t *testing.T, below string, handler func(dir string) http.Handler) *store {
	dir := t.TempDir()
	s := &store{Server: remotetest.Start(t, handler(dir)), t: t, dir: filepath.Join(dir, below)}
	s.settings = storage.Settings{Backoff: 10 * time.Microsecond}
	must(t, os.MkdirAll(s.dir, 0o777))
	s.restart()
	return s
}

func newWeb(t *testing.T) *store {
	s := newStore(t, "", remotetest.Web)
	s.root = s.URL
	return s
}

func newS3(t *testing.T) *store {
	s := newStore(t, "bucket", func(dir string) http.Handler { return remotetest.S3{Dir: dir, PageSize: 3} })
	s.root = "s3://bucket"
	return s
}

func newHubLike(t *testing.T, hub remotetest.Hub) *store {
	s := newStore(t, "owner/name", func(dir string) http.Handler {
		hub.Dir = dir
		return &hub
	})
	s.root = "hf://owner/name"
	return s
}

func newHub(t *testing.T) *store { return newHubLike(t, remotetest.Hub{}) }

func eachStore(t *testing.T, test func(*testing.T, *store)) {
	for name, start := range map[string]func(*testing.T) *store{"web": newWeb, "s3": newS3, "hub": newHub} {
		t.Run(name, func(t *testing.T) { test(t, start(t)) })
	}
}

// restart stands for a later process.
func (s *store) restart() {
	storage.Reset(s.settings)
	s.Take()
}

var writes atomic.Int64

// put writes a new version of a file, and gives its URL and its random bytes.
func (s *store) put(name string, size int) (url string, content []byte) {
	n, path := writes.Add(1), filepath.Join(s.dir, name)
	content = make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(content)
	write(s.t, path, string(content))
	must(s.t, os.Chtimes(path, time.Time{}, time.Unix(1e9+n, 0)))
	return storage.Join(s.root, name), content
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, url string) (content []byte, err error) {
	err = storage.View(t.Context(), url, func(r *io.SectionReader) (err error) {
		content, err = io.ReadAll(r)
		return err
	})
	return content, err
}

func wantContent(t *testing.T, url string, want []byte) {
	t.Helper()
	if got, err := read(t, url); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s gave %d bytes that are not its %d: %v", url, len(got), len(want), err)
	}
}

// wantFailure wants an error that names the URL, and that nobody could take for the end of a file or a damaged one.
func wantFailure(t *testing.T, url string, fragments ...string) {
	t.Helper()
	_, err := read(t, url)
	if !storage.IsMachineError(err) {
		t.Fatalf("%s gave %v, which on_error: skip would pass over", url, err)
	}
	for _, fragment := range append(fragments, url) {
		if !strings.Contains(err.Error(), fragment) {
			t.Errorf("%q lacks %q", err, fragment)
		}
	}
}

// atFirst applies a fault to the first n requests.
func atFirst(n int64, fault remotetest.Fault) remotetest.Fault {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if count.Add(1) <= n {
			fault(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// answering is the fault of a server that gives a status, with pairs of a header's name and value.
func answering(status int, header ...string) remotetest.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
	}
}
