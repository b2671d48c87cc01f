package main

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/pipe/pipe/internal/storage/remote/remotetest"
)

const (
	latency     = 30 * time.Millisecond
	photoCopies = 12 // each is an object of its own, so that an epoch downloads all that it reads
)

// remote prints how fast the jpeg workload reads from S3, as a share of its speed from the disk.
func (b *bench) remote(ctx context.Context) error {
	root := filepath.Join(b.dir, "s3")
	samples, err := layOutBucket(b.data[photos].path, filepath.Join(root, "bucket"))
	if err != nil {
		return err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(latency)
		remotetest.S3{Dir: root}.ServeHTTP(w, r)
	}))
	defer server.Close()

	b.table(fmt.Sprintf("The jpeg workload on %d photos, from a server on the same cores that adds %v to each request. The first epoch "+
		"starts with an empty cache, and is timed from the launch.", samples, latency), "layout", "epoch", "samples a second from disk", "from S3", "share")
	for _, layout := range [][2]string{{"loose objects", "{image_folder: %s/loose}"}, {"tar shards", "{webdataset: {path: %s/shards, fields: {image: jpg, label: cls}}}"}} {
		var results [2][2]result // by place, then by epoch
		for round := range b.options.method.rounds {
			for turn := range 2 {
				place := (round + turn) % 2
				source := fmt.Sprintf(layout[1], []string{filepath.Join(root, "bucket"), "s3://bucket"}[place])
				epochs, err := b.twoEpochs(ctx, server.URL, source, samples)
				if err != nil {
					return err
				}
				for epoch, took := range epochs {
					r := &results[place][epoch]
					r.samples, r.seconds = samples, append(r.seconds, took.Seconds())
				}
			}
		}
		for epoch, disk := range results[0] {
			b.row(layout[0], strconv.Itoa(epoch+1), disk.String(), results[1][epoch].String(), ratio(results[1][epoch].rate(), disk.rate()))
		}
	}
	return nil
}

// twoEpochs runs the jpeg workload on another source, with an empty cache.
func (b *bench) twoEpochs(ctx context.Context, endpoint, source string, samples int) ([]time.Duration, error) {
	home := filepath.Join(b.dir, "home")
	defer os.RemoveAll(home)
	p := process{poll: pollPeriod, env: b.dataVariables()}
	p.args = b.pipeRun(filepath.Join(b.dir, "specs", "jpeg.yaml"), "data.train.source="+source, fmt.Sprint("vars.samples=", samples), "train.epochs=2")
	for name, value := range remotetest.Environment(endpoint, home) {
		p.env = append(p.env, name+"="+value)
	}
	t, err := p.watch(ctx, b.dir)
	if err != nil {
		return nil, err
	}
	return []time.Duration{t.epochs[0], t.epochs[1] - t.epochs[0]}, nil
}

// layOutBucket copies a folder of classes several times, as loose files and as one tar for each copy. It counts the samples.
func layOutBucket(photos, bucket string) (samples int, _ error) {
	paths, err := filepath.Glob(filepath.Join(photos, "*", "*.jpg"))
	if err = errors.Join(err, os.MkdirAll(filepath.Join(bucket, "shards"), 0o777)); err != nil {
		return 0, err
	}
	for number := range photoCopies {
		shard, err := os.Create(filepath.Join(bucket, "shards", fmt.Sprint(number, ".tar")))
		if err != nil {
			return 0, err
		}
		archive := tar.NewWriter(shard)
		for _, path := range paths {
			err = errors.Join(err, copyPhoto(path, strconv.Itoa(samples), filepath.Join(bucket, "loose"), archive))
			samples++
		}
		if err := errors.Join(err, archive.Close(), shard.Close()); err != nil {
			return 0, err
		}
	}
	return samples, nil
}

func copyPhoto(path, name, folder string, archive *tar.Writer) error {
	class := filepath.Base(filepath.Dir(path))
	photo, err := os.ReadFile(path)
	add := func(name string, content []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o666}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	return errors.Join(err, os.MkdirAll(filepath.Join(folder, class), 0o777), os.WriteFile(filepath.Join(folder, class, name+".jpg"), photo, 0o666),
		add(name+".jpg", photo), add(name+".cls", []byte(class)))
}
