package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/pipe/pipe/internal/storage/location"
	"github.com/pipe/pipe/internal/storage/remote"
)

// IsRemote reports whether a path is a URL: s3://, https://, http:// or hf://.
func IsRemote(path string) bool { return location.IsRemote(path) }

// Join gives the path of a name, which may have slashes, below a local or remote folder.
func Join(folder, name string) string { return location.Join(folder, name) }

// Dir gives the local or remote folder that holds a path.
func Dir(path string) string { return location.Dir(path) }

// Resolve gives the path of a file that another file names, perhaps relative to its own folder.
// A remote file may not name a local one, or whoever wrote it could have this machine's files read into a run.
func Resolve(namedIn, path string) (string, error) {
	switch {
	case IsHeld(namedIn):
		return "", errors.New("a request may not name a file; send the picture itself")
	case IsRemote(path):
		return location.Conceal(path), nil
	case !filepath.IsAbs(path):
		return Join(Dir(namedIn), path), nil
	case IsRemote(namedIn):
		return "", fmt.Errorf("%.300q is a local path, which a remote table may not name; write it relative to the table, or download the table", path)
	}
	return path, nil
}

// Base gives the last name in a local or remote path.
func Base(path string) string { return location.Base(path) }

// DefaultCacheSize bounds the cache of remote files, unless the settings say otherwise.
const DefaultCacheSize = remote.DefaultCacheSize

// Settings say how the process reads remote files, and where its cache is.
type Settings = remote.Settings

// state is the process's access to remote files.
type state struct {
	client   *remote.Client
	cacheDir string // empty if the settings name none
}

var current atomic.Pointer[state]

// Reset applies settings to the whole process. It also forgets which versions of remote files have been seen, and reads
// the environment again. Files that are open are not affected.
func Reset(settings Settings) { current.Store(newState(settings)) }

func newState(settings Settings) *state {
	s := &state{cacheDir: settings.CacheDir}
	settings.CacheDir = s.cacheFolder()
	s.client = remote.New(settings)
	return s
}

func (s *state) cacheFolder() string {
	base, err := os.UserCacheDir()
	if err != nil { // The user has no home.
		base = filepath.Join(os.TempDir(), fmt.Sprint("cache-", os.Getuid()))
	}
	return cmp.Or(s.cacheDir, os.Getenv("PIPE_CACHE_DIR"), filepath.Join(base, "pipe"))
}

func currentState() *state {
	if current.Load() == nil {
		current.CompareAndSwap(nil, newState(Settings{}))
	}
	return current.Load()
}

func client() *remote.Client { return currentState().client }

func openRemote(ctx context.Context, url string) (File, error) {
	c := client()
	object, err := c.StatFile(ctx, url)
	if err != nil {
		return File{}, err
	}
	if path := object.LocalCopy(); path != "" {
		file, err := Open(ctx, path)
		file.url = url
		return file, err
	}
	file, err := c.Open(ctx, object)
	return File{remote: file, url: url}, err
}

// IsUnavailable reports whether an error is a failure to fetch a remote file. Its message names the cause and the fix.
func IsUnavailable(err error) bool {
	_, ok := errors.AsType[remote.Unavailable](err)
	return ok
}

// Version is text that changes when a file does. It comes from the time of a local file, and the ETag of a remote one.
func Version(info fs.FileInfo) string {
	if object, ok := info.(*remote.Object); ok {
		return object.Version()
	}
	return strconv.FormatInt(info.ModTime().UnixNano(), 10)
}

// Prefetcher fetches remote files into the cache before they are read.
type Prefetcher = remote.Prefetcher

// NewPrefetcher gives a Prefetcher, which must be closed. It passes over local files.
func NewPrefetcher(ctx context.Context) *Prefetcher { return client().NewPrefetcher(ctx) }

// Warm calls read for those of n files that are remote, many at once, so that reading them again one by one waits for no
// server. It is that second reading which reports any error.
func Warm(n int, path func(i int) string, read func(i int) error) {
	var remotes []int
	for i := range n {
		if IsRemote(path(i)) {
			remotes = append(remotes, i)
		}
	}
	_ = Overlap(len(remotes), func(i int) error {
		if err := read(remotes[i]); IsMachineError(err) {
			return err
		}
		return nil
	})
}

// Overlap calls visit with each number below n, many at once, so that their waits for a server overlap. After an error it
// starts no more, and returns that of the lowest number.
func Overlap(n int, visit func(i int) error) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(remote.MaxRequests)
	errs := make([]error, n)
	for i := 0; i < n && !failed.Load(); i++ {
		group.Go(func() error {
			if errs[i] = visit(i); errs[i] != nil {
				failed.Store(true)
			}
			return errs[i]
		})
	}
	if group.Wait() == nil {
		return nil
	}
	return cmp.Or(errs...)
}
