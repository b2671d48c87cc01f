package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/pipe/pipe/internal/storage/location"
)

// web is the store of HTTP and HTTPS URLs.
type web struct {
	client   *Client
	http     *http.Client
	answered atomic.Bool // whether any server has
}

func newWeb(c *Client) *web {
	w := &web{client: c}
	w.http = &http.Client{Transport: w.watch(connections), CheckRedirect: checkRedirect}
	return w
}

func (w *web) watch(next http.RoundTripper) http.RoundTripper {
	return watchdog{next, w.client.settings.Stall, &w.answered}
}

// statusError is an answer that is no success.
type statusError struct {
	status int
	header http.Header
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.status, http.StatusText(e.status))
}

// statusOf is the status in an error, or 0.
func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return 0
}

func isRefusal(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}
func isGone(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

// request makes one attempt. A status from 400 up is an error.
func request(ctx context.Context, client *http.Client, method, url string, header http.Header) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	r.Header = header
	r.Header.Set("User-Agent", "pipe")
	r.Header.Set("Accept-Encoding", "identity")
	response, err := client.Do(r)
	if err != nil {
		return nil, connectionError(err)
	}
	if response.StatusCode < 400 {
		return response, nil
	}
	response.Body.Close()
	if err = (&statusError{response.StatusCode, response.Header}); isBusy(response.StatusCode) {
		return nil, transient{error: err, wait: retryAfter(response.Header)}
	}
	return nil, err
}

func (w *web) get(ctx context.Context, url string, header http.Header, offset, end int64) (*http.Response, error) {
	header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, end-1))
	response, err := request(ctx, w.http, http.MethodGet, url, header)
	if err == nil && response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		response.Body.Close()
		return nil, &statusError{response.StatusCode, response.Header}
	}
	return response, err
}

// stat asks for the first byte, since a URL that is signed for GET refuses HEAD.
func (w *web) stat(ctx context.Context, url string) (*Object, error) {
	address, err := location.Reveal(url)
	if err != nil {
		return nil, err
	}
	o := &Object{url: url}
	if strings.Contains(url, "#") { // It would be dropped on the way, and so file#key would seem to be a file.
		return nil, absent("a URL cannot have a # in it; write %23")
	}
	var tag string
	err = w.client.retry(ctx, func() error {
		response, err := w.get(ctx, address, http.Header{}, 0, 1)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		tag = validator(response.Header)
		o.modified, _ = http.ParseTime(response.Header.Get("Last-Modified")) // It is optional.
		_, o.size = position(response.Header)
		if o.rangeless = response.StatusCode == http.StatusOK; o.size >= 0 {
			_, _ = io.CopyN(io.Discard, response.Body, 2) // A connection is used again only once its body has been read.
		} else if !o.rangeless {
			return errors.New("the server does not say how long the file is; download it, and give its path")
		} else if o.size, err = io.Copy(io.Discard, response.Body); err != nil {
			return transient{error: err}
		}
		return nil
	})
	switch status := statusOf(err); {
	case isGone(status):
		return nil, absent(err.Error() + "; check the URL")
	case status == http.StatusRequestedRangeNotSatisfiable: // The file is empty.
	case err != nil:
		return nil, explainRefusal(err)
	}
	// What has no validator may have changed by the next run, and so gets a version that none will ask for.
	o.version = location.Unsigned(address) + "\n" + cmp.Or(tag, rand.Text())
	o.send = func(ctx context.Context, offset, end int64) (io.ReadCloser, error) {
		response, err := w.get(ctx, address, http.Header{}, offset, end)
		if status := statusOf(err); isGone(status) || status == http.StatusRequestedRangeNotSatisfiable {
			return nil, errChanged
		} else if err != nil {
			return nil, explainRefusal(err)
		}
		return o.accept(response.Body, response.Header, offset, validator(response.Header) == tag)
	}
	return o, nil
}

func explainRefusal(err error) error {
	if isRefusal(statusOf(err)) {
		return fmt.Errorf("%w; check that the file is public, or that the URL's password or signature is right and has not expired", err)
	}
	return err
}

// validator is what changes when a file does. It is empty if the server gives nothing of the kind.
func validator(h http.Header) string { return cmp.Or(bareETag(h.Get("ETag")), h.Get("Last-Modified")) }

func bareETag(tag string) string { return strings.Trim(strings.TrimPrefix(tag, "W/"), `"`) }

// position says where a response's body starts in the file, and how long the whole file is, or -1 if it does not tell.
func position(h http.Header) (start, size int64) {
	total := h.Get("Content-Length")
	if span, partial := strings.CutPrefix(h.Get("Content-Range"), "bytes "); partial {
		first, _, _ := strings.Cut(span, "-")
		_, total, _ = strings.Cut(span, "/")
		start, _ = strconv.ParseInt(first, 10, 64) // A range that cannot be read has no total either.
	}
	size, err := strconv.ParseInt(total, 10, 64)
	if err != nil {
		return start, -1
	}
	return start, size
}

// accept checks that a response is of this object, and moves to offset, since a server may ignore a range.
func (o *Object) accept(body io.ReadCloser, h http.Header, offset int64, sameVersion bool) (_ io.ReadCloser, err error) {
	switch start, size := position(h); {
	case !sameVersion || size >= 0 && size != o.size:
		err = errChanged
	case start > offset:
		err = errors.New("the server sent other bytes than those that were asked for")
	default:
		if _, err = io.CopyN(io.Discard, body, offset-start); err == nil {
			return body, nil
		}
		err = cutShort(err, false)
	}
	body.Close()
	return nil, err
}

var errCut = errors.New("the download was cut off")

func cutShort(err error, progress bool) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCut
	} else {
		err = fmt.Errorf("%w: %w", errCut, err)
	}
	return transient{error: err, progress: progress}
}
