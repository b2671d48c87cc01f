package remote_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/storage/location"
	"github.com/pipe/pipe/internal/storage/remote/remotetest"
)

func TestAServerWithoutRangesSendsAFileOnce(t *testing.T) {
	s := newWeb(t)
	url, content := s.put("a", 3*mib)
	for _, saysLength := range []bool{true, false} {
		s.Break(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			if saysLength {
				w.Header().Set("Content-Length", "3145728")
			}
			_, _ = w.Write(content)
		})
		s.restart()
		wantContent(t, url, content)
		if requests, _ := s.Take(); len(requests) > 5 { // One describes it, and three may be for its header.
			t.Errorf("it took %d requests", len(requests))
		}
		content[0]++ // With no ETag, a later run must not trust the cache.
	}
}

func TestSecretsReachOnlyTheirOwnServer(t *testing.T) {
	s := newWeb(t)
	_, content := s.put("a", 10)
	elsewhere := remotetest.StartAnother(t, remotetest.Web(s.dir))
	s.Break(answering(http.StatusFound, "Location", elsewhere.URL+"/a"))
	url := location.Conceal(strings.Replace(s.URL, "://", "://user:hunter2@", 1) + "/a?sig=hunter3")
	wantContent(t, url, content)

	first, _ := s.Take()
	if _, password, _ := first[0].BasicAuth(); password != "hunter2" || first[0].FormValue("sig") != "hunter3" {
		t.Errorf("the server got %v with %v", first[0].URL, first[0].Header)
	}
	redirected, _ := elsewhere.Take()
	for _, r := range redirected {
		if r.Header.Get("Authorization") != "" || r.Referer() != "" {
			t.Errorf("the other server got %v", r.Header)
		}
	}
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	s := newWeb(t)
	for _, fault := range []remotetest.Fault{
		answering(http.StatusForbidden), answering(http.StatusNotFound), answering(http.StatusFound, "Location", "/a?sig=hunter3"),
		func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
	} {
		s.restart()
		s.Break(fault)
		if _, err := read(t, strings.Replace(s.URL, "://", "://user:hunter2@", 1)+"/a?sig=hunter3"); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAURLThatIsSignedAgainKeepsItsCache(t *testing.T) {
	s := newWeb(t)
	url, content := s.put("a", 1000)
	wantContent(t, url+"?X-Amz-Date=1&X-Amz-Signature=2", content)
	s.restart()
	wantContent(t, url+"?X-Amz-Date=3&X-Amz-Signature=4", content)
	if _, sent := s.Take(); sent > 1 {
		t.Errorf("%d bytes were fetched again", sent)
	}
}

func TestALongPauseIsReportedAndNotWaitedFor(t *testing.T) {
	s := newWeb(t)
	s.Break(answering(http.StatusTooManyRequests, "Retry-After", "3600"))
	wantFailure(t, s.URL+"/a", "429", "1h0m0s")
	s.Break(answering(http.StatusTooManyRequests, "RateLimit", `"resolvers";r=0;t=240`))
	wantFailure(t, s.URL+"/a", "429", "4m0s")
}

func TestAWebServerHasNoFolders(t *testing.T) {
	s := newWeb(t)
	if _, _, err := storage.List(t.Context(), s.URL); err == nil || !strings.Contains(err.Error(), "a list of files") {
		t.Errorf("got %v", err)
	}
}
