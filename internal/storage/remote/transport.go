package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

// MaxRequests is the most requests that one Prefetcher makes at once.
const MaxRequests = 256

// connections are shared by all clients. They speak HTTP/1.1, because HTTP/2 would put all requests on one connection,
// whose speed and whose stalls they would then share.
var connections = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
	MaxIdleConnsPerHost: 2 * MaxRequests,
	IdleConnTimeout:     30 * time.Second,
	DisableCompression:  true, // Offsets and sizes must be those of the stored bytes.
}

// watchdog is a transport that ends a request once its server has sent nothing for a while.
type watchdog struct {
	next     http.RoundTripper
	patience time.Duration
	answered *atomic.Bool // set by the first response
}

func (w watchdog) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(w.patience, func() { cancel(fmt.Errorf("the server sent nothing for %v", w.patience)) })
	response, err := w.next.RoundTrip(request.WithContext(ctx))
	if timer.Stop(); err != nil {
		cancel(nil)
		return nil, err
	}
	w.answered.Store(true)
	response.Body = &watchedBody{response.Body, timer, w.patience, cancel}
	return response, nil
}

type watchedBody struct {
	body     io.ReadCloser
	timer    *time.Timer
	patience time.Duration
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.patience)
	defer b.timer.Stop()
	return b.body.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}

var errRedirect = errors.New("a redirect was refused")

// checkRedirect keeps secrets from other servers. Package http alone would pass a token on to a subdomain or to another
// port, and would send a signed query along as the Referer.
func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return fmt.Errorf("%w, as there have been %d", errRedirect, len(via))
	case next.URL.Scheme != "https" && via[len(via)-1].URL.Scheme == "https":
		return fmt.Errorf("%w, as it leads from HTTPS to an unencrypted address", errRedirect)
	}
	next.Header.Del("Referer")
	if !sameServer(next.URL, via[0].URL) {
		next.Header.Del("Authorization")
	}
	return nil
}

func sameServer(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }
