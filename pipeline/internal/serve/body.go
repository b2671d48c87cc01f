package serve

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

// slowestRate is the bytes a second that a client must keep up, once it has used up the server's patience.
const slowestRate = 100_000

func deadline(start time.Time, bytes int) time.Time {
	return start.Add(patience + time.Duration(bytes)*(time.Second/slowestRate))
}

var errBusy = refuse(http.StatusTooManyRequests, "the server has as many requests as it can hold; try again shortly")

// withBody reads a request's body, within the limits on its size, its time and the server's load.
func (s *server) withBody(h func(w http.ResponseWriter, r *http.Request, body []byte) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
			return refuse(http.StatusUnsupportedMediaType, "the body may not be compressed with Content-Encoding")
		}
		body, err := s.read(w, r)
		defer s.bodyBytes.Add(-int64(cap(body)))
		if err != nil {
			return err
		}
		select {
		case s.requests <- struct{}{}:
			defer func() { <-s.requests }()
		default:
			return errBusy
		}
		return h(w, r, body)
	}
}

// read counts the body's memory as it grows, so that a client that only announces a large one holds none. The caller
// gives that back, also after an error.
func (s *server) read(w http.ResponseWriter, r *http.Request) (body []byte, _ error) {
	const firstChunk = 64 << 10
	limit, start, control := int(s.options.MaxBody), time.Now(), http.NewResponseController(w)
	if r.ContentLength > int64(limit) {
		return nil, s.tooLarge()
	}
	if r.ContentLength >= 0 {
		limit = int(r.ContentLength)
	}
	for {
		if had := cap(body); len(body) == had {
			body = slices.Grow(body, min(max(had, firstChunk), limit+1-had))
			if s.bodyBytes.Add(int64(cap(body)-had)) > max(bodiesInMemory*int64(s.options.MaxBody), mostRequests*firstChunk) {
				return body, errBusy
			}
		}
		_ = control.SetReadDeadline(deadline(start, len(body))) // If the connection has closed, the read says so.
		n, err := r.Body.Read(body[len(body):cap(body)])
		switch body = body[:len(body)+n]; {
		case len(body) > limit:
			return body, s.tooLarge()
		case errors.Is(err, io.EOF):
			_ = control.SetReadDeadline(time.Time{}) // It would otherwise end the request's context while the model works.
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return body, refuse(http.StatusRequestTimeout, "the body came too slowly")
		case err != nil:
			return body, refuse(http.StatusBadRequest, "the body is cut off: %v", err)
		}
	}
}

func (s *server) tooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes, which --max-body sets", int64(s.options.MaxBody))
}
