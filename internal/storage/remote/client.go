// Package remote reads objects from S3, web servers and the Hugging Face hub, through a cache on the local disk.
//
// A store only describes objects and sends byte ranges. All else is common to them: an object is cut into blocks, each
// block is fetched once however many readers wait for it, and failed requests are tried again.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipe/pipe/internal/storage/diskcache"
	"github.com/pipe/pipe/internal/storage/location"
)

// DefaultCacheSize is the bound of a cache whose settings give none.
const DefaultCacheSize int64 = 50e9

// Settings configure a Client. Each but CacheDir has a default, for which zero stands.
type Settings struct {
	CacheDir  string
	CacheSize int64
	Backoff   time.Duration // the pause before the first retry
	Stall     time.Duration // how long a server may send nothing
}

// Client remembers each object and folder as it first saw it. So all that it reads of an object is of one version, or
// else the read fails.
type Client struct {
	settings Settings
	cache    *diskcache.Cache
	web      *web
	hub      *hub
	s3       *s3

	objects memo[*Object]
	folders memo[Folder]
	failing atomic.Bool  // whether a request has been given up, and none has succeeded since
	opened  atomic.Int64 // the total size of the objects of several blocks that have been opened
}

// New gives a client that has seen nothing yet. It touches neither the disk nor the network.
func New(s Settings) *Client {
	s.CacheSize = cmp.Or(s.CacheSize, DefaultCacheSize)
	s.Backoff, s.Stall = cmp.Or(s.Backoff, 100*time.Millisecond), cmp.Or(s.Stall, 20*time.Second)
	c := &Client{settings: s, cache: diskcache.New(s.CacheDir, s.CacheSize)}
	c.web = newWeb(c)
	c.hub, c.s3 = &hub{client: c}, newS3(c)
	return c
}

// Stat describes an object, or a folder.
func (c *Client) Stat(ctx context.Context, url string) (*Object, error) {
	o, err := c.StatFile(ctx, url)
	if err != nil && location.Scheme(url) == location.Hub && location.Check(url) == nil && (errors.Is(err, fs.ErrNotExist) || c.hub.reachable() != nil) {
		if folder, err := c.hub.list(ctx, url); err == nil && !folder.isEmpty() {
			return &Object{url: url, folder: true}, nil
		}
	}
	return o, err
}

// StatFile is Stat, but may take a folder for a missing file where that saves a request.
func (c *Client) StatFile(ctx context.Context, url string) (*Object, error) {
	o, err := c.objects.get(ctx, url, func() (*Object, error) {
		if err := location.Check(url); err != nil {
			return nil, errors.New("it " + err.Error())
		}
		switch location.Scheme(url) {
		case location.S3:
			return c.s3.stat(ctx, url)
		case location.Hub:
			return c.hub.stat(ctx, url)
		default:
			return c.web.stat(ctx, url)
		}
	})
	return o, failure(url, err)
}

// Folder is the names directly in a folder, each list sorted as text.
type Folder struct{ Files, Folders []string }

// List lists a folder. The caller must not change the result.
func (c *Client) List(ctx context.Context, url string) (folder Folder, err error) {
	switch location.Scheme(url) {
	case location.S3:
		folder, err = c.s3.list(ctx, url)
	case location.Hub:
		folder, err = c.hub.list(ctx, url)
	default:
		err = errors.New("a web server's folders cannot be listed; name a file, or a list of files")
	}
	if err == nil && folder.isEmpty() {
		_, err = c.Stat(ctx, url)
	}
	return folder, failure(url, err)
}

func (f Folder) isEmpty() bool { return len(f.Files)+len(f.Folders) == 0 }

// sender starts to send an object's bytes, from offset on and at least up to end.
// It fails with errChanged if the object is no longer the version that was described.
type sender func(ctx context.Context, offset, end int64) (io.ReadCloser, error)

// Object is one version of a remote file, or a folder. It is an fs.FileInfo.
type Object struct {
	url      string
	folder   bool
	size     int64
	modified time.Time
	// version tells this object's bytes from all others in the cache: where it is, and its ETag.
	version   string
	localCopy string
	send      sender
	rangeless bool // whether the server can only send the object from its start

	mu      sync.Mutex
	opened  bool
	cached  map[extent]bool // those that this process has stored or checked; they may since have been evicted
	flights map[extent]*flight
}

func (o *Object) Name() string       { return location.Base(o.url) }
func (o *Object) Size() int64        { return o.size }
func (o *Object) ModTime() time.Time { return o.modified }
func (o *Object) IsDir() bool        { return o.folder }
func (o *Object) Sys() any           { return nil }

func (o *Object) Mode() fs.FileMode {
	if o.folder {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

// Version changes whenever the object's bytes do.
func (o *Object) Version() string { return fmt.Sprintf("%x", diskcache.KeyOf(o.version)) }

// LocalCopy is the path of the same file in Hugging Face's cache, which is read in its place, or "".
func (o *Object) LocalCopy() string { return o.localCopy }
