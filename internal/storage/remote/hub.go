package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/pipe/pipe/internal/storage/location"
)

// hub is the store of hf:// URLs.
type hub struct {
	client      *Client
	commits     sync.Map // by a repository's address and revision: the commit that the first of its files came from
	unreachable sync.Map // by endpoint: the error after which only the caches are asked
}

// hubEntry is what the hub says of a file. It is also kept in the cache, for use offline.
type hubEntry struct {
	Commit  string `json:"commit"`
	ETag    string `json:"etag"`
	Size    int64  `json:"size"`
	Missing bool   `json:"missing"`

	download *url.URL // a large file's is a signed URL on another server, which expires
}

func repositoryURL(f location.HubFile) string {
	if f.Dataset {
		return hubEndpoint() + "/datasets/" + f.Repository
	}
	return hubEndpoint() + "/" + f.Repository
}

func resolveURL(f location.HubFile) string {
	return repositoryURL(f) + "/resolve/" + url.PathEscape(f.Revision) + "/" + (&url.URL{Path: f.File}).EscapedPath()
}

// stat prefers what the hub says now to what a cache remembers, as Hugging Face's own client does.
func (h *hub) stat(ctx context.Context, address string) (*Object, error) {
	f, err := location.ParseHub(address)
	if err != nil || f.File == "" {
		return &Object{url: address, folder: true}, err
	}
	if isCommit(f.Revision) { // A commit never changes, so there is no need to ask.
		if o := localObject(address, snapshotFile(f, f.Revision)); o != nil {
			return o, nil
		}
	}
	var entry hubEntry
	if err = h.reachable(); err == nil {
		entry, err = h.resolvePinned(ctx, f)
	}
	switch {
	case isCancellation(err):
		return nil, err
	case err != nil:
		return h.statOffline(address, f, err)
	}
	h.remember(entryKey(f), entry)
	return h.object(address, f, entry)
}

// reachable says why the hub is not to be asked, if there is a reason.
func (h *hub) reachable() error {
	if hubOffline() {
		return errOffline
	}
	earlier, _ := h.unreachable.Load(hubEndpoint())
	err, _ := earlier.(error)
	return err
}

func revisionKey(f location.HubFile) string { return repositoryURL(f) + "@" + f.Revision }

// resolvePinned takes all of a repository's files from one commit, even if its branch moves meanwhile.
func (h *hub) resolvePinned(ctx context.Context, f location.HubFile) (entry hubEntry, err error) {
	ask := func() error {
		entry, err = h.resolve(ctx, f)
		return err
	}
	if err := h.client.retry(ctx, ask); err != nil || !isCommit(entry.Commit) {
		return entry, err
	}
	if first, _ := h.commits.LoadOrStore(revisionKey(f), entry.Commit); first != entry.Commit {
		f.Revision = first.(string)
		err = h.client.retry(ctx, ask)
	}
	return entry, err
}

// resolve makes one attempt to ask the hub about a file. It follows a redirect such as that of a renamed repository, but
// not that of a large file, which carries the answer in its own header.
func (h *hub) resolve(ctx context.Context, f location.HubFile) (hubEntry, error) {
	client := *h.client.web.http
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if err := checkRedirect(next, via); err != nil || next.Response.Header.Get("X-Linked-Size") == "" {
			return err
		}
		return http.ErrUseLastResponse
	}
	response, err := request(ctx, &client, http.MethodHead, resolveURL(f), hubHeader(resolveURL(f)))
	if e, ok := errors.AsType[*statusError](err); ok && isMissingEntry(err) {
		return hubEntry{Commit: e.header.Get("X-Repo-Commit"), Missing: true}, nil
	} else if err != nil {
		return hubEntry{}, explainHub(f, err)
	}
	response.Body.Close()
	header := response.Header
	entry := hubEntry{Commit: header.Get("X-Repo-Commit"), ETag: hubETag(header), download: response.Request.URL}
	size := cmp.Or(header.Get("X-Linked-Size"), header.Get("Content-Length"))
	if elsewhere, err := response.Location(); err == nil {
		entry.download, size = elsewhere, header.Get("X-Linked-Size")
	}
	if entry.Size, err = strconv.ParseInt(size, 10, 64); err != nil || entry.Size < 0 || entry.ETag == "" {
		return entry, errors.New("the answer lacks the file's size or its ETag; check that HF_ENDPOINT is a Hugging Face hub")
	}
	return entry, nil
}

func hubETag(h http.Header) string { return cmp.Or(bareETag(h.Get("X-Linked-Etag")), validator(h)) }

// isMissingEntry tells a file or folder that does not exist from a repository or revision that does not.
func isMissingEntry(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && isGone(e.status) && cmp.Or(e.header.Get("X-Error-Code"), "EntryNotFound") == "EntryNotFound"
}

// hubHeader holds the user's token, if an address is on the hub itself.
func hubHeader(address string) http.Header {
	if token := hubToken(); token != "" && strings.HasPrefix(address, hubEndpoint()+"/") {
		return http.Header{"Authorization": {"Bearer " + token}}
	}
	return http.Header{}
}

// explainHub says what to do about a refusal.
func explainHub(f location.HubFile, err error) error {
	e, ok := errors.AsType[*statusError](err)
	if !ok || isBusy(e.status) {
		return err
	}
	const logIn = "set HF_TOKEN to a token of an account that has access, or run hf auth login"
	switch code, message := e.header.Get("X-Error-Code"), e.header.Get("X-Error-Message"); {
	case code == "GatedRepo":
		return fmt.Errorf("%s is gated; accept its terms at %s, and then %s", f.Repository, repositoryURL(f), logIn)
	case code == "RevisionNotFound":
		return fmt.Errorf("%s has no revision %q; give one of its branches, tags or commits", f.Repository, f.Revision)
	case strings.HasPrefix(message, "Invalid credentials"):
		return errors.New("the hub refused the token; " + logIn)
	case code == "RepoNotFound" || e.status == http.StatusUnauthorized: // The hub does not tell a stranger which.
		return fmt.Errorf("%s does not exist, or is private; check the name, or %s", f.Repository, logIn)
	case message != "":
		return fmt.Errorf("%w: %.300s", err, message)
	case e.status == http.StatusForbidden:
		return fmt.Errorf("%w; %s", err, logIn)
	}
	return err
}

func (h *hub) object(address string, f location.HubFile, entry hubEntry) (*Object, error) {
	if entry.Missing {
		return nil, absent(f.Repository + " has no such file")
	}
	version := repositoryURL(f) + "\n" + entry.ETag
	for _, path := range []string{snapshotFile(f, entry.Commit), blobFile(f, entry.ETag)} {
		if o := localObject(address, path); o != nil && o.size == entry.Size {
			o.version = version
			return o, nil
		}
	}
	d := &hubDownload{hub: h, file: f, entry: entry, object: &Object{url: address, size: entry.Size, version: version}}
	d.object.send = d.send
	return d.object, nil
}

// hubDownload sends a file's ranges from where the hub last said that it is, since the hub limits how often it is asked.
type hubDownload struct {
	hub    *hub
	file   location.HubFile
	object *Object

	mu    sync.Mutex
	entry hubEntry
}

func (d *hubDownload) send(ctx context.Context, offset, end int64) (io.ReadCloser, error) {
	entry, err := d.locate(ctx, nil)
	if err != nil {
		return nil, err
	}
	body, err := d.sendFrom(ctx, entry, offset, end)
	if status := statusOf(err); isRefusal(status) || isGone(status) || errors.Is(err, errChanged) {
		if entry, err = d.locate(ctx, entry.download); err == nil {
			body, err = d.sendFrom(ctx, entry, offset, end)
		}
	}
	return body, err
}

func (d *hubDownload) sendFrom(ctx context.Context, entry hubEntry, offset, end int64) (io.ReadCloser, error) {
	address := entry.download.String()
	response, err := d.hub.client.web.get(ctx, address, hubHeader(address), offset, end)
	if err != nil {
		return nil, err
	}
	// Only the hub itself gives its own ETags. Other servers are asked for a file by its hash.
	same := response.Header.Get("X-Repo-Commit") == "" || hubETag(response.Header) == entry.ETag
	return d.object.accept(response.Body, response.Header, offset, same)
}

// locate gives an entry with an address other than the stale one, and asks the hub if it has none.
func (d *hubDownload) locate(ctx context.Context, stale *url.URL) (hubEntry, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entry.download != stale {
		return d.entry, nil
	}
	if hubOffline() {
		return hubEntry{}, errors.New("the cache has only a part of it, and " + errOffline.Error())
	}
	f := d.file
	entry, err := d.hub.resolve(ctx, f)
	if err == nil && entry.ETag != d.entry.ETag && isCommit(d.entry.Commit) { // The branch has moved on.
		f.Revision = d.entry.Commit
		entry, err = d.hub.resolve(ctx, f)
	}
	if err == nil && entry.ETag != d.entry.ETag {
		err = errChanged
	}
	if err == nil {
		d.entry = entry
	}
	return entry, err
}
