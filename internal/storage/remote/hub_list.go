package remote

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/storage/diskcache"
	"github.com/pipe/pipe/internal/storage/location"
)

// maxListingBytes bounds a page of a listing, and a whole one that is kept for use offline.
const maxListingBytes = 8 << 20

var nextPage = regexp.MustCompile(`<([^>]+)>\s*;\s*rel="next"`)

func treeURL(f location.HubFile) string {
	kind := "models"
	if f.Dataset {
		kind = "datasets"
	}
	return strings.TrimSuffix(hubEndpoint()+"/api/"+kind+"/"+f.Repository+"/tree/"+url.PathEscape(f.Revision)+"/"+url.PathEscape(f.File), "/")
}

// list gives an empty folder for one that does not exist. Without the hub, it gives what an earlier run was told.
func (h *hub) list(ctx context.Context, address string) (Folder, error) {
	f, err := location.ParseHub(address)
	if err != nil {
		return Folder{}, err
	}
	key := diskcache.KeyOf("folder\n" + treeURL(f))
	return h.client.folders.get(ctx, treeURL(f), func() (folder Folder, err error) {
		if err = h.reachable(); err == nil {
			folder, err = h.askForListing(ctx, f)
		}
		if err == nil {
			h.remember(key, folder)
		} else if !isCancellation(err) && h.recall(key, maxListingBytes, &folder) {
			return folder, nil
		}
		return folder, err
	})
}

func (h *hub) askForListing(ctx context.Context, f location.HubFile) (folder Folder, _ error) {
	if commit, pinned := h.commits.Load(revisionKey(f)); pinned {
		f.Revision = commit.(string)
	}
	prefix := strings.TrimPrefix(f.File+"/", "/")
	for next, seen := treeURL(f), map[string]bool{}; next != ""; {
		if seen[next] {
			return Folder{}, errSamePage
		}
		seen[next] = true
		var page []struct{ Type, Path string }
		err := h.client.retry(ctx, func() (err error) {
			next, err = h.listPage(ctx, next, &page)
			return err
		})
		if isMissingEntry(err) {
			return Folder{}, nil
		} else if err != nil {
			return Folder{}, explainHub(f, err)
		}
		for _, entry := range page {
			if name, ok := childName(entry.Path, prefix); ok && entry.Type == "directory" {
				folder.Folders = append(folder.Folders, name)
			} else if ok {
				folder.Files = append(folder.Files, name)
			}
		}
	}
	slices.Sort(folder.Files)
	slices.Sort(folder.Folders)
	return folder, nil
}

// listPage gives the address of the page to ask for next, which after a failure is the same one.
func (h *hub) listPage(ctx context.Context, address string, page any) (next string, _ error) {
	response, err := request(ctx, h.client.web.http, http.MethodGet, address, hubHeader(address))
	if err != nil {
		return address, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxListingBytes))
	if err != nil {
		return address, cutShort(err, false)
	}
	if json.Unmarshal(text, page) != nil {
		return address, errors.New("the answer is not a list of files; check that HF_ENDPOINT is a Hugging Face hub")
	}
	if link := nextPage.FindStringSubmatch(response.Header.Get("Link")); link != nil {
		next = link[1]
	}
	return next, nil
}
