package remote_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/storage/remote/remotetest"
)

func TestAnyRangeReadsAsALocalFileDoes(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		for _, s.settings.CacheSize = range []int64{0, 3 * mib, 1} {
			s.restart()
			for _, size := range []int{0, 1, 20_000, mib, 4*mib + 7} {
				url, content := s.put("a b+é%/"+strconv.Itoa(size), size)
				file, err := storage.Open(t.Context(), url)
				must(t, err)
				var group sync.WaitGroup
				for seed := range uint64(4) {
					group.Go(func() { compareRanges(t, file, content, seed) })
				}
				group.Wait()
				must(t, file.Close())
			}
		}
	})
}

func compareRanges(t *testing.T, file storage.File, content []byte, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range 10 {
		offset, length := random.Int64N(int64(len(content)+2)), 1+random.IntN(1<<random.IntN(22))
		got, want := make([]byte, length), make([]byte, length)
		n, err := file.ReadAt(got, offset)
		wantN, wantErr := bytes.NewReader(content).ReadAt(want, offset)
		if n != wantN || !errors.Is(err, wantErr) || !bytes.Equal(got, want) {
			t.Errorf("%d bytes at %d of %d: got %d and %v, want %d and %v", length, offset, len(content), n, err, wantN, wantErr)
		}
	}
}

func TestEachByteIsFetchedOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		url, content := s.put("a", 5*mib)
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				if got, err := read(t, url); err != nil || !bytes.Equal(got, content) {
					t.Errorf("got other bytes: %v", err)
				}
			})
		}
		group.Wait()
		if _, sent := s.Take(); sent > 5*mib+mib/2 { // The start may be fetched as a header too.
			t.Errorf("four readers fetched %d bytes", sent)
		}
		s.restart()
		wantContent(t, url, content)
		if _, sent := s.Take(); sent > 1 {
			t.Errorf("a later process fetched %d bytes", sent)
		}
	})
}

func TestAHeaderCostsLittle(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		url, _ := s.put("a", 3*mib)
		must(t, storage.View(t.Context(), url, func(r *io.SectionReader) error {
			_, err := r.Read(make([]byte, 4096))
			return err
		}))
		if _, sent := s.Take(); sent > 10_000 {
			t.Errorf("%d bytes were fetched", sent)
		}
	})
}

func TestALaterRunSeesANewVersion(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		var versions [2]string
		for i := range versions {
			url, content := s.put("a", 1000)
			s.restart()
			wantContent(t, url, content)
			info, err := storage.Stat(t.Context(), url)
			must(t, err)
			versions[i] = storage.Version(info)
		}
		if versions[0] == versions[1] {
			t.Error("the version is the same")
		}
	})
}

func TestAChangeDuringARunIsAnError(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		for _, change := range []func(){func() { s.put("a", 2*mib) }, func() { s.put("a", 10) }, func() { must(t, os.Remove(filepath.Join(s.dir, "a"))) }} {
			url, _ := s.put("a", 2*mib)
			s.restart()
			_, err := storage.Stat(t.Context(), url)
			must(t, err)
			change()
			wantFailure(t, url, "replaced or deleted")
		}
	})
}

func TestAMissingFileDoesNotExist(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		if _, err := read(t, s.root+"/none"); !errors.Is(err, fs.ErrNotExist) || storage.IsMachineError(err) || !strings.Contains(err.Error(), s.root+"/none") {
			t.Errorf("got %v", err)
		}
	})
}

func TestPassingFaultsAreRetried(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		s.settings.Stall = 2 * time.Second
		for _, fault := range []remotetest.Fault{
			atFirst(5, answering(http.StatusServiceUnavailable)),
			atFirst(5, answering(http.StatusTooManyRequests, "Retry-After", "0")),
			atFirst(2, func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }),
			remotetest.CutAfter(50_000), // Every attempt is cut, but gets further.
		} {
			url, content := s.put("a", mib+100)
			s.restart()
			s.Break(fault)
			wantContent(t, url, content)
		}
	})
}

func TestLastingFaultsNameTheURLAndTheCause(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		url, content := s.put("a", 1000)
		_, err := storage.Stat(t.Context(), url)
		must(t, err)
		s.Break(answering(http.StatusServiceUnavailable))
		wantFailure(t, url, "503", "tried 10 times")
		s.Break(remotetest.CutAfter(0))
		wantFailure(t, url, "cut off", "run again")
		s.Break(nil)
		wantContent(t, url, content)

		s.Close()
		s.restart()
		wantFailure(t, s.root+"/b", "check the address")
	})
}

func TestASilentServerIsNoHang(t *testing.T) {
	eachStore(t, func(t *testing.T, s *store) {
		url, _ := s.put("a", 1000)
		s.Break(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		if _, err := storage.Stat(ctx, url); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("once the context had ended, got %v", err)
		}
		s.settings.Stall = 20 * time.Millisecond
		s.restart()
		wantFailure(t, url, "sent nothing for 20ms")
	})
}

func TestAFailureIsNotLostInADecoder(t *testing.T) {
	s := newWeb(t)
	url, _ := s.put("a", 1000)
	err := storage.View(t.Context(), url, func(r *io.SectionReader) error {
		s.Break(answering(http.StatusForbidden))
		_, _ = r.Read(make([]byte, 10))
		return nil
	})
	if !storage.IsUnavailable(err) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedCacheIsFetchedAgain(t *testing.T) {
	s := newWeb(t)
	url, content := s.put("a", 2*mib)
	wantContent(t, url, content)
	entries, err := filepath.Glob(filepath.Join(os.Getenv("PIPE_CACHE_DIR"), "*", "?", "*"))
	if err != nil || len(entries) < 2 {
		t.Fatalf("the cache holds %v: %v", entries, err)
	}
	for _, entry := range entries {
		must(t, os.Truncate(entry, 100))
	}
	wantContent(t, url, content) // in the same process
	for _, entry := range entries {
		write(t, entry, strings.Repeat("x", mib+4))
	}
	s.restart()
	wantContent(t, url, content)
}

func TestACacheThatCannotBeWrittenSaysSo(t *testing.T) {
	s := newWeb(t)
	url, _ := s.put("a", 10)
	s.settings.CacheDir = filepath.Join(s.dir, "a", "cache")
	s.restart()
	wantFailure(t, url, "cannot be kept in the cache", "cache.dir")
}

func TestPrefetchedFilesNeedNoServer(t *testing.T) {
	s := newS3(t)
	url, content := s.put("a", 1000)
	arrived := make(chan struct{})
	s.Break(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if next.ServeHTTP(w, r); r.Method == http.MethodGet {
			close(arrived)
		}
	})
	ahead := storage.NewPrefetcher(t.Context())
	defer ahead.Close()
	ahead.Add(url, 0, 1000)
	<-arrived
	s.Break(answering(http.StatusForbidden))
	wantContent(t, url, content)
}
