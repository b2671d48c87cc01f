package remotetest

import (
	"cmp"
	"encoding/xml"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// S3 serves each folder in Dir as a bucket. It checks whose key signed a request, but not the signature.
type S3 struct {
	Dir      string
	PageSize int // of a listing; zero stands for S3's own 1,000
}

func (s S3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	dir := filepath.Join(s.Dir, bucket)
	switch _, err := os.Stat(dir); {
	case !strings.Contains(r.Header.Get("Authorization"), "Credential="+AccessKey+"/"):
		S3Error(w, http.StatusForbidden, "InvalidAccessKeyId")
	case err != nil:
		S3Error(w, http.StatusNotFound, "NoSuchBucket")
	case key == "":
		s.list(w, dir, r.FormValue("prefix"), r.FormValue("continuation-token"))
	case !serveFile(w, r, dir, key):
		S3Error(w, http.StatusNotFound, "NoSuchKey")
	}
}

// S3Error answers with one of S3's error codes.
func S3Error(w http.ResponseWriter, status int, code string) {
	type Error struct{ Code string }
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(Error{code}) // The client may have gone.
}

// list answers ListObjectsV2, for a prefix that is a folder and the delimiter /.
func (s S3) list(w http.ResponseWriter, dir, prefix, token string) {
	type object struct {
		Key, ETag    string
		Size         int64
		LastModified time.Time
	}
	type folder struct{ Prefix string }
	type ListBucketResult struct {
		IsTruncated           bool
		NextContinuationToken string
		Contents              []object
		CommonPrefixes        []folder
	}
	entries, _ := os.ReadDir(filepath.Join(dir, prefix)) // Any prefix may be listed.
	start, _ := strconv.Atoi(token)                      // The first page has none.
	end := min(start+cmp.Or(s.PageSize, 1000), len(entries))
	page := ListBucketResult{IsTruncated: end < len(entries), NextContinuationToken: strconv.Itoa(end)}
	for _, entry := range entries[start:end] {
		if info, err := entry.Info(); entry.IsDir() {
			page.CommonPrefixes = append(page.CommonPrefixes, folder{prefix + entry.Name() + "/"})
		} else if err == nil {
			page.Contents = append(page.Contents, object{prefix + entry.Name(), etag(info), info.Size(), info.ModTime()})
		}
	}
	_ = xml.NewEncoder(w).Encode(page) // The client may have gone.
}
