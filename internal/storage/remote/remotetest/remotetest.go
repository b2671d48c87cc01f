// Package remotetest serves a local folder on 127.0.0.1 as a web server, S3 or the Hugging Face hub would.
package remotetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// The keys that the S3 servers accept.
const (
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
)

// Environment gives the variables that keep a process to the server at a URL, and away from the user's own keys and caches
// and from EC2's metadata service. Its files go below home.
func Environment(url, home string) map[string]string {
	env := map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": filepath.Join(home, "aws-config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(home, "aws-credentials"),
		"HF_ENDPOINT": url, "HF_HOME": filepath.Join(home, "huggingface"), "PIPE_CACHE_DIR": filepath.Join(home, "cache"),
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{"AWS_", "HF_", "HUGGING", "TRANSFORMERS_", "PIPE_CACHE_"} {
			if strings.HasPrefix(name, prefix) && env[name] == "" {
				env[name] = ""
			}
		}
	}
	return env
}

// Server is a running server, which counts what it is asked for.
type Server struct {
	*httptest.Server
	handler http.Handler

	mu       sync.Mutex
	fault    Fault
	requests []*http.Request
	sent     int64
}

// Fault answers a request in place of the server, to which it may pass the request on.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Start starts a server, and gives the test its Environment.
func Start(t testing.TB, handler http.Handler) *Server {
	t.Helper()
	s := StartAnother(t, handler)
	for name, value := range Environment(s.URL, t.TempDir()) {
		t.Setenv(name, value)
	}
	return s
}

// StartAnother starts a server, and leaves the environment as it is.
func StartAnother(t testing.TB, handler http.Handler) *Server {
	t.Helper()
	s := &Server{handler: handler}
	s.Server = httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(s.Close)
	return s
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	fault := s.fault
	s.requests = append(s.requests, r.Clone(r.Context()))
	s.mu.Unlock()
	if w = (countingWriter{w, s}); fault != nil {
		fault(w, r, s.handler)
	} else {
		s.handler.ServeHTTP(w, r)
	}
}

// Break makes a fault answer all requests from now on. Nil mends the server.
func (s *Server) Break(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Take gives the requests that have come since the last call, and the number of bytes in the bodies of their answers.
func (s *Server) Take() (requests []*http.Request, sent int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, sent, s.requests, s.sent = s.requests, s.sent, nil, 0
	return requests, sent
}

type countingWriter struct {
	http.ResponseWriter
	server *Server
}

func (w countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w countingWriter) Write(p []byte) (int, error) {
	w.server.mu.Lock()
	w.server.sent += int64(len(p))
	w.server.mu.Unlock()
	return w.ResponseWriter.Write(p)
}

// CutAfter is the fault of a connection that breaks once so many bytes of a body have been sent.
func CutAfter(n int) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&cuttingWriter{w, n}, r)
	}
}

type cuttingWriter struct {
	http.ResponseWriter
	left int
}

func (w *cuttingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; n < len(p) {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // The connection is about to be dropped.
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// Web serves the files of a folder, with ETags and ranges.
func Web(dir string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !serveFile(w, r, dir, r.URL.Path) {
			http.NotFound(w, r)
		}
	})
}

// serveFile reports whether there is such a file. It keeps an ETag that the answer already has.
func serveFile(w http.ResponseWriter, r *http.Request, dir, name string) bool {
	file, err := http.Dir(dir).Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.IsDir() {
		return false
	}
	if w.Header().Get("ETag") == "" {
		w.Header().Set("ETag", etag(info))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", info.ModTime(), file)
	return true
}

func etag(info os.FileInfo) string {
	return fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), info.Size())
}
