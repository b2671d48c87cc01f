package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

const (
	maxAttempts = 10 // with pauses that double, about half a minute
	// fewAttempts is the limit while no server has ever answered, when the address is more likely wrong than busy, and from
	// when a request has been given up until another succeeds.
	fewAttempts = 3
	maxPause    = 100 // in units of Settings.Backoff
	maxStalls   = 3   // the time after which retrying ends, in units of Settings.Stall
)

// transient marks an error that another attempt may not meet.
type transient struct {
	error
	wait     time.Duration // what the server asked for, if anything
	progress bool          // whether the attempt got some of the bytes
}

func (t transient) Unwrap() error { return t.error }

// retry calls attempt until it succeeds, fails for good, or has failed too often.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	start := time.Now()
	for failures := 1; ; failures++ {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		t, again := errors.AsType[transient](err)
		if !again {
			if err == nil {
				c.failing.Store(false)
			}
			return err
		}
		if t.progress {
			start, failures = time.Now(), 1
		}
		// Jitter keeps the many requests that were throttled together from returning together.
		pause := c.settings.Backoff * time.Duration(min(1<<(failures-1), maxPause))
		pause = max(pause/2+rand.N(pause/2+1), t.wait)
		doubtful := c.failing.Load() || !c.web.answered.Load()
		if failures >= maxAttempts || failures >= fewAttempts && doubtful || time.Since(start)+pause > maxStalls*c.settings.Stall {
			c.failing.Store(true)
			return gaveUp(t, failures)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func gaveUp(last transient, attempts int) error {
	switch cause := describe(last.error); {
	case last.wait > 0:
		return fmt.Errorf("%s, and asks for a pause of %v; try again later", cause, last.wait)
	case statusOf(last) != 0:
		return fmt.Errorf("%s (tried %d times); try again later", cause, attempts)
	case errors.Is(last, errCut):
		return fmt.Errorf("%s (tried %d times); check the network and run again, which fetches only what is missing", cause, attempts)
	default:
		return fmt.Errorf("%s (tried %d times); check the address and the network", cause, attempts)
	}
}

// connectionError classifies the error of a request that got no answer.
func connectionError(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if dns, ok := errors.AsType[*net.DNSError](err); untrusted || ok && dns.IsNotFound || errors.Is(err, errRedirect) || errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New(describe(err))
	}
	return transient{error: err}
}

// isBusy reports whether a status says that the same request may succeed later.
func isBusy(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
}

// spentLimit matches the hub's header RateLimit when no requests remain, and gives the seconds until there are more.
var spentLimit = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// retryAfter reads how long a server asks to be left alone. The header Retry-After holds seconds or a date.
func retryAfter(h http.Header) time.Duration {
	text := h.Get("Retry-After")
	if limit := spentLimit.FindStringSubmatch(h.Get("RateLimit")); limit != nil {
		text = cmp.Or(text, limit[1])
	}
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date).Round(time.Second)
	}
	seconds, _ := strconv.ParseInt(text, 10, 32) // Without a number, the usual pause holds.
	return time.Duration(seconds) * time.Second
}
