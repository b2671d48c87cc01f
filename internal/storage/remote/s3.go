package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/pipe/pipe/internal/storage/location"
)

// s3 is the store of s3:// URLs.
type s3 struct {
	client  *Client
	config  func() (*awsConfig, error)
	buckets sync.Map // of *bucket, by name
}

// bucket is a connection to the region that a bucket is thought to be in.
type bucket struct {
	minio.Core
	region string
}

func newS3(c *Client) *s3 {
	return &s3{client: c, config: sync.OnceValues(func() (*awsConfig, error) { return loadAWSConfig(c.web) })}
}

// attempt calls do once, and once more if the answer is that the bucket lies in another region.
func (s *s3) attempt(name string, do func(*awsConfig, *bucket) error) error {
	config, err := s.config()
	if err != nil {
		return err
	}
	known, found := s.buckets.Load(name)
	b, _ := known.(*bucket)
	in := func(region string) error {
		if b, err = config.connect(region, config.transport); err != nil {
			return err
		}
		s.buckets.Store(name, b)
		return do(config, b)
	}
	if found {
		err = do(config, b)
	} else {
		err = in(config.region)
	}
	if region := minio.ToErrorResponse(err).Region; region != "" && b != nil && region != b.region {
		err = in(region)
	}
	return config.explain(name, err)
}

func (s *s3) stat(ctx context.Context, url string) (*Object, error) {
	name, key := location.Bucket(url)
	var refusal error
	if key != "" && !strings.HasSuffix(key, "/") {
		var info minio.ObjectInfo
		err := s.client.retry(ctx, func() error {
			return s.attempt(name, func(_ *awsConfig, b *bucket) (err error) {
				info, err = b.StatObject(ctx, name, key, minio.StatObjectOptions{})
				return err
			})
		})
		// The answer to HEAD has no body that would say why, so the listing below is left to explain.
		switch status := statusOf(err); {
		case err == nil:
			return s.object(url, info), nil
		case isRefusal(status) || status == http.StatusBadRequest:
			refusal = err
		case !isGone(status):
			return nil, err
		}
	}
	switch folder, err := s.list(ctx, url); {
	case err != nil:
		return nil, err
	case key == "" || !folder.isEmpty():
		return &Object{url: url, folder: true}, nil
	case refusal != nil && !strings.ContainsAny(key, "*?["):
		return nil, refusal
	}
	return nil, absent("the bucket has no such object or folder")
}

func (s *s3) object(url string, info minio.ObjectInfo) *Object {
	config, _ := s.config() // It has just served a request.
	tag := bareETag(info.ETag)
	o := &Object{url: url, size: info.Size, modified: info.LastModified, version: config.endpoint.Host + "\n" + url + "\n" + tag}
	if tag == "" {
		o.version += info.LastModified.String()
	}
	o.send = func(ctx context.Context, offset, end int64) (body io.ReadCloser, _ error) {
		name, key := location.Bucket(url)
		var options minio.GetObjectOptions
		var header http.Header
		err := s.attempt(name, func(_ *awsConfig, b *bucket) (err error) {
			if err = options.SetRange(offset, end-1); err == nil {
				body, _, header, err = b.GetObject(ctx, name, key, options)
			}
			return err
		})
		if status := statusOf(err); isGone(status) || status == http.StatusRequestedRangeNotSatisfiable {
			return nil, errChanged
		} else if err != nil {
			return nil, err
		}
		return o.accept(body, header, offset, tag == "" || bareETag(header.Get("ETag")) == tag)
	}
	return o
}

// list gives an empty folder for one that does not exist. It also tells the client of each entry, which saves a
// request for each object that is then opened.
func (s *s3) list(ctx context.Context, url string) (Folder, error) {
	url = strings.TrimSuffix(url, "/") + "/"
	name, prefix := location.Bucket(url)
	return s.client.folders.get(ctx, url, func() (folder Folder, _ error) {
		for token, more := "", true; more; {
			page, err := s.listPage(ctx, name, prefix, token)
			if err != nil {
				return Folder{}, err
			}
			for _, info := range page.Contents {
				if file, ok := childName(info.Key, prefix); ok && !strings.HasSuffix(info.Key, "/") {
					folder.Files = append(folder.Files, file)
					s.client.objects.offer(url+file, s.object(url+file, info))
				}
			}
			for _, common := range page.CommonPrefixes {
				if child, ok := childName(common.Prefix, prefix); ok {
					folder.Folders = append(folder.Folders, child)
					s.client.objects.offer(url+child, &Object{url: url + child, folder: true})
				}
			}
			if more = page.IsTruncated; more && page.NextContinuationToken == token {
				return Folder{}, errSamePage
			}
			token = page.NextContinuationToken
		}
		slices.Sort(folder.Files)
		slices.Sort(folder.Folders)
		return Folder{folder.Files, slices.Compact(folder.Folders)}, nil
	})
}

var errSamePage = errors.New("the server sends the same page of the listing again and again")

// childName leaves out the key that stands for the folder itself, and those that no path can name, such as a//b.
func childName(key, prefix string) (string, bool) {
	name, below := strings.CutPrefix(key, prefix)
	name = strings.TrimSuffix(name, "/")
	return name, below && name != "" && !strings.Contains(name, "/")
}

// listPage asks for one page, so that a failure does not start a long listing again. The library's call for that takes no
// context, and so gets a connection that has one.
func (s *s3) listPage(ctx context.Context, name, prefix, token string) (page minio.ListBucketV2Result, _ error) {
	err := s.client.retry(ctx, func() error {
		return s.attempt(name, func(config *awsConfig, b *bucket) error {
			bound, err := config.connect(b.region, boundTransport{ctx, config.transport})
			if err == nil {
				page, err = bound.ListObjectsV2(name, prefix, "", token, "/", 0)
			}
			return err
		})
	})
	return page, err
}

type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t boundTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(r.WithContext(t.ctx))
}

// s3Error is an answer of S3's in words.
type s3Error struct {
	text   string
	status *statusError
}

func (e s3Error) Error() string { return e.text }
func (e s3Error) Unwrap() error { return e.status }

// explain says what to do about an error of the library's, and marks it if it is transient.
func (c *awsConfig) explain(bucket string, err error) error {
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case err == nil:
		return nil
	case !answered:
		return connectionError(err)
	}
	e := s3Error{status: &statusError{status: answer.StatusCode}}
	switch status := answer.StatusCode; {
	case answer.Code == minio.NoSuchBucket:
		e.text = fmt.Sprintf("%s has no bucket %q; check its name, and AWS_ENDPOINT_URL", c.endpoint.Host, bucket)
	case isBusy(status) || answer.Code == "RequestTimeout":
		return transient{error: fmt.Errorf("%w (%.100s)", e.status, answer.Code)}
	case answer.Code == "RequestTimeTooSkewed":
		e.text = "the server refuses requests because this machine's clock is wrong; set it"
	case isRefusal(status) && c.keysFrom == "":
		e.text = fmt.Sprintf("access was refused (%.100s), and no keys were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", answer.Code)
	case isRefusal(status) || answer.Code == "ExpiredToken" || answer.Code == "InvalidToken":
		e.text = fmt.Sprintf("access was refused (%.100s); check that the keys from %s are right and current, and allow s3:GetObject and s3:ListBucket", answer.Code, c.keysFrom)
	default:
		e.text = fmt.Sprintf("%.100s: %.300s", answer.Code, answer.Message)
	}
	return e
}
