// Package serve carries out pipe serve. It answers the Open Inference Protocol over HTTP, as Triton and KServe do, for a model's
// own tensors, and POST /predict for the files and rows that the run's preprocessing reads.
package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/net/netutil"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/pipeline/internal/engine"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/infer"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// Options are pipeline.ServeOptions, which describes them.
type Options struct {
	Listen   string
	MaxBatch int
	MaxBody  schema.Bytes
	Token    string
	Version  string
	Ready    func(address string)
}

// The limits that have no option.
const (
	mostConnections = 4096
	mostRequests    = 512 // that have been read, and wait for the model
	bodiesInMemory  = 8   // of the greatest size
	expansion       = 32  // what a request may grow to, in bodies of the greatest size
	drainTime       = 30 * time.Second
)

// patience is how long a client may be silent. Tests shorten it.
var patience = 10 * time.Second

type server struct {
	options         Options
	model           *infer.Loaded
	inputs, outputs []result.FieldType
	log             hclog.Logger
	metrics         *metrics

	draining  atomic.Bool
	bodyBytes atomic.Int64  // of the requests under way
	requests  chan struct{} // has a token for each that waits for the model
	decoding  chan struct{} // has a token for each file that is being predicted for
}

// Serve answers requests until ctx ends. It then finishes those that it has begun, and returns nil.
func Serve(ctx context.Context, dir folder.Folder, o spec.Options, options Options) (err error) {
	options.Listen, options.MaxBody, options.MaxBatch = cmp.Or(options.Listen, "127.0.0.1:8080"), cmp.Or(options.MaxBody, 32_000_000), cmp.Or(options.MaxBatch, 32)
	if options.MaxBody < 0 || options.MaxBody > 1<<40 {
		return usage.Errorf("a body cannot be limited to %d bytes", options.MaxBody)
	}
	s := &server{options: options, log: cmp.Or(o.Logger, hclog.NewNullLogger()), metrics: newMetrics()}
	limits := infer.Limits{MaxBatch: options.MaxBatch, MostBytes: max(expansion*int(options.MaxBody), 1<<30), OnBatch: s.metrics.noteBatch}
	if s.model, err = infer.Load(ctx, dir, o, limits); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.model.Close()) }()
	if s.inputs, s.outputs, err = s.model.Tensors(); err != nil {
		return err
	}
	s.requests, s.decoding = make(chan struct{}, mostRequests), make(chan struct{}, max(options.MaxBatch, cores.Count()))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.Listen)
	if err != nil {
		return usage.Errorf("%w; choose another --listen, such as 127.0.0.1:8081", err)
	}
	return s.run(ctx, listener)
}

func (s *server) run(ctx context.Context, listener net.Listener) error {
	web := &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: patience / 2, ReadTimeout: patience, WriteTimeout: 3 * patience, IdleTimeout: 6 * patience, MaxHeaderBytes: 16 << 10,
		ErrorLog: s.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	address := listener.Addr().(*net.TCPAddr)
	s.log.Info("serving", "model", s.model.Name(), "url", "http://"+address.String())
	if !address.IP.IsLoopback() && s.options.Token == "" {
		s.log.Info("anyone who can reach this address can use the model; set PIPE_SERVE_TOKEN to require a token")
	}
	if s.options.Ready != nil {
		s.options.Ready(address.String())
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(netutil.LimitListener(listener, mostConnections)) }()
	select {
	case err := <-failed:
		return errors.Join(err, web.Close())
	case <-ctx.Done():
	}
	s.log.Info("finishing the requests under way")
	s.draining.Store(true)
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	err := web.Shutdown(drain)
	if <-failed; err != nil {
		return errors.Join(fmt.Errorf("some requests were still under way after %v", drainTime), web.Close())
	}
	return nil
}

// refusal is an error with a status of its own.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

// handler writes nothing if it fails.
type handler func(w http.ResponseWriter, r *http.Request) error

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	add := func(route, method, pattern string, guarded bool, h handler) {
		mux.Handle(pattern, s.metrics.watch(route, s.handle(method, guarded, h)))
	}
	add("health", http.MethodGet, "/v2/health/live", false, func(w http.ResponseWriter, _ *http.Request) error { return reply(w, map[string]bool{"live": true}) })
	add("health", http.MethodGet, "/v2/health/ready", false, s.ready)
	add("metadata", http.MethodGet, "/v2", true, s.describeServer)
	for _, model := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		add("metadata", http.MethodGet, model, true, s.ofModel(s.describeModel))
		add("health", http.MethodGet, model+"/ready", true, s.ofModel(s.ready))
		add("infer", http.MethodPost, model+"/infer", true, s.ofModel(s.withBody(s.infer)))
	}
	add("predict", http.MethodPost, "/predict", true, s.withBody(s.predict))
	add("metrics", http.MethodGet, "/metrics", true, s.metrics.write)
	add("unknown", "", "/", true, func(http.ResponseWriter, *http.Request) error {
		return refuse(http.StatusNotFound, "there is no such route; POST to /predict or to /v2/models/%s/infer", s.model.Name())
	})
	return mux
}

func (s *server) handle(method string, guarded bool, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		var err error
		switch {
		case guarded && !s.authorized(r):
			w.Header().Set("WWW-Authenticate", "Bearer")
			err = refuse(http.StatusUnauthorized, "this server needs its token, in the header Authorization: Bearer TOKEN")
		case method != "" && r.Method != method && (method != http.MethodGet || r.Method != http.MethodHead):
			w.Header().Set("Allow", method)
			err = refuse(http.StatusMethodNotAllowed, "this route takes %s", method)
		default:
			err = h(w, r)
		}
		if err != nil {
			s.fail(w, err)
		}
	}
}

// authorized compares hashes, so that the time tells nothing of the token, not even its length.
func (s *server) authorized(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.options.Token))
	return s.options.Token == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (s *server) fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch own, refused := errors.AsType[refusal](err); {
	case refused:
		status = own.status
	case errors.Is(err, usage.Err):
		status = http.StatusBadRequest
	case errors.Is(err, engine.ErrClosed) || errors.Is(err, context.Canceled):
		status = http.StatusServiceUnavailable
	default:
		s.log.Error("a request failed", "cause", err)
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	text, _ := json.Marshal(map[string]string{"error": err.Error()}) // Strings always encode.
	send(w, status, "application/json", append(text, '\n'))
}

func reply(w http.ResponseWriter, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		send(w, http.StatusOK, "application/json", append(text, '\n'))
	}
	return err
}

// send gives up on a client that has gone, or that reads too slowly.
func send(w http.ResponseWriter, status int, contentType string, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(length))
	_ = http.NewResponseController(w).SetWriteDeadline(deadline(time.Now(), length))
	w.WriteHeader(status)
	for _, part := range parts {
		_, _ = w.Write(part)
	}
}

func (s *server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.draining.Load() {
		return refuse(http.StatusServiceUnavailable, "the server is shutting down")
	}
	if name := r.PathValue("name"); name != "" {
		return reply(w, map[string]any{"name": name, "ready": true})
	}
	return reply(w, map[string]bool{"ready": true})
}

// predict answers as pipe predict --json does. The query top=K asks for the likeliest classes.
func (s *server) predict(w http.ResponseWriter, r *http.Request, body []byte) error {
	top, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("top"), "0"))
	switch {
	case err != nil:
		return refuse(http.StatusBadRequest, "top must be a whole number")
	case strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/"):
		return refuse(http.StatusUnsupportedMediaType, "send the file itself as the body, as curl --data-binary @FILE does, and not as a form")
	}
	select {
	case s.decoding <- struct{}{}:
	case <-r.Context().Done():
		return r.Context().Err()
	}
	predictions, err := func() (*result.Predictions, error) {
		defer func() { <-s.decoding }()
		return s.model.Predict(r.Context(), infer.Inputs{Data: body, Top: top})
	}()
	if err != nil {
		return err
	}
	return reply(w, predictions)
}
