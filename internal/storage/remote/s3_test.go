package remote_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/storage/remote/remotetest"
)

func wantFiles(t *testing.T, path string, want ...string) {
	t.Helper()
	if found, err := storage.Find(t.Context(), path); err != nil || !slices.Equal(found.Files, want) {
		t.Errorf("%s gave %q and %v, want %q", path, found.Files, err, want)
	}
}

func TestFoldersAndGlobsAreAsOnADisk(t *testing.T) {
	for _, start := range []func(*testing.T) *store{newS3, newHub} {
		s := start(t)
		for _, name := range []string{"d/10.png", "d/2.PNG", "d/3.txt", "d/.hidden", "d/a b/1.png", "d/a b/c/1.png", "d/e/1.png", "d2/1.png", "x[1]/1.png"} {
			s.put(name, 1)
		}
		for _, path := range []string{"", "/d", "/d/", "/d/*.png", "/d/**/*.png", "/*/1.png", "/d/?/*", "/d/2.PNG", "/x[1]/*", "/d/*.none", "/none/*"} {
			local, err := storage.Find(t.Context(), s.dir+path)
			must(t, err)
			wantFiles(t, s.root+path, local.Files...)
		}
	}
}

func TestAListingSavesARequestForEachObject(t *testing.T) {
	s := newS3(t)
	url, content := s.put("d/a", 10)
	wantFiles(t, s.root+"/d", "a")
	s.Take()
	wantContent(t, url, content)
	if requests, _ := s.Take(); len(requests) != 1 {
		t.Errorf("reading it took %d requests", len(requests))
	}
}

func TestAListingGoesOnAfterAFailedPage(t *testing.T) {
	s := newS3(t)
	var names []string
	for i := range 10 {
		names = append(names, fmt.Sprint(i))
		s.put(names[i], 1)
	}
	for _, fault := range []remotetest.Fault{answering(http.StatusServiceUnavailable), remotetest.CutAfter(100)} {
		s.restart()
		fault = atFirst(2, fault)
		s.Break(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.FormValue("continuation-token") == "" {
				next.ServeHTTP(w, r)
			} else {
				fault(w, r, next)
			}
		})
		wantFiles(t, s.root, names...)
	}
}

func TestKeysThatLeaveAFolderAreNotListed(t *testing.T) {
	s := newS3(t)
	s.Break(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, "<ListBucketResult><CommonPrefixes><Prefix>d/../</Prefix></CommonPrefixes>")
		for _, key := range []string{"d/", "d/..", "d/../../x", "d//x", "/etc/x", "d/a"} {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>1</Size></Contents>", key)
		}
		fmt.Fprint(w, "</ListBucketResult>")
	})
	if files, folders, err := storage.List(t.Context(), s.root+"/d/"); err != nil || !slices.Equal(files, []string{"a"}) || len(folders) > 0 {
		t.Errorf("got %q, %q and %v", files, folders, err)
	}
}

func TestS3sRefusalsSayWhatToDo(t *testing.T) {
	s := newS3(t)
	url, _ := s.put("a", 1)
	wantFailure(t, "s3://other/a", `no bucket "other"`)
	for _, step := range []struct{ variable, value, want string }{
		{"AWS_ACCESS_KEY_ID", "wrong", "(InvalidAccessKeyId); check that the keys from AWS_ACCESS_KEY_ID"},
		{"AWS_ACCESS_KEY_ID", "", "set both"},
		{"AWS_SECRET_ACCESS_KEY", "", "no keys were found"},
		{"AWS_ENDPOINT_URL", strings.TrimPrefix(s.URL, "http://"), "not a server's URL"},
		{"AWS_PROFILE", "work", `no AWS profile "work"`},
	} {
		t.Setenv(step.variable, step.value)
		s.restart()
		wantFailure(t, url, step.want)
	}
}

func TestAProfileGivesKeysAndRegion(t *testing.T) {
	s := newS3(t)
	url, content := s.put("a", 1)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	t.Setenv("AWS_PROFILE", "work")
	write(t, os.Getenv("AWS_CONFIG_FILE"), "[profile work]\nregion = eu-north-1\n")
	write(t, os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), "[work]\naws_access_key_id = "+remotetest.AccessKey+"\naws_secret_access_key = x\n")
	wantContent(t, url, content)
	if requests, _ := s.Take(); !strings.Contains(requests[0].Header.Get("Authorization"), "/eu-north-1/") {
		t.Errorf("the request has %v", requests[0].Header)
	}
}

func TestABucketInAnotherRegionIsFound(t *testing.T) {
	s := newS3(t)
	url, content := s.put("d/a", 1)
	s.Break(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.Header.Get("Authorization"), "/ap-south-1/") {
			next.ServeHTTP(w, r)
		} else {
			w.Header().Set("X-Amz-Bucket-Region", "ap-south-1")
			remotetest.S3Error(w, http.StatusMovedPermanently, "PermanentRedirect")
		}
	})
	wantContent(t, url, content)
	s.restart()
	wantFiles(t, s.root+"/d/", "a")
}
