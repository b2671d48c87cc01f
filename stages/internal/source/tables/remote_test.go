package tables_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/storage/remote/remotetest"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
	"github.com/pipe/pipe/stages/internal/source/tables"
)

// bucketFiles has something for each source, below a folder that is a bucket's and a repository's.
func bucketFiles(t *testing.T) sourcetest.Files {
	files := sourcetest.Files{"x.npy": sourcetest.NpyOf(tensor.Of([]int16{1, 2, 3}, 3)), "a.txt": "one two three", "b.txt": "four", "rows.csv": "file,n\n"}
	for i := range 40 {
		name := fmt.Sprintf("photos/%c/%d.png", 'a'+i%2, i)
		files[name], files["rows.csv"] = pngOf(1, byte(i)), fmt.Sprintf("%s%s,%d\n", files["rows.csv"], name, i)
	}
	for shard := range 4 {
		var entries []string
		for i := range 6 + shard {
			entries = append(entries, fmt.Sprint(i, ".cls"), fmt.Sprint(10*shard+i), fmt.Sprint(i, ".bin"), strings.Repeat("x", 200_000))
		}
		files[fmt.Sprintf("shards/%d.tar", shard)] = tarOf(t, entries...)
	}
	below := sourcetest.Files{}
	for name, content := range files {
		below["owner/name/"+name] = content
	}
	return below
}

func serve(t *testing.T, handler func(dir string) http.Handler) (_ *remotetest.Server, local string) {
	dir := filepath.Dir(sourcetest.WriteSpec(t, "", bucketFiles(t)))
	server := remotetest.Start(t, handler(dir))
	storage.Reset(storage.Settings{Backoff: time.Microsecond})
	return server, filepath.Join(dir, "owner", "name")
}

func s3(dir string) http.Handler { return remotetest.S3{Dir: dir, PageSize: 7} }

const shardSource = "{webdataset: {path: 'ROOT/shards', fields: {label: cls}}}"

func readFrom(t *testing.T, root, source, steps string, from stages.Position) []string {
	t.Helper()
	pass, err := sourcetest.ReadPass(t, sourcetest.Dataset(t, strings.ReplaceAll(source, "ROOT", root), steps, nil), from)
	sourcetest.Must(t, err)
	return pass
}

func wantAsLocal(t *testing.T, local, root string, folders bool) {
	t.Helper()
	sources := []string{
		"{arrays: {x: 'ROOT/x.npy'}}",
		"{text: {path: ['ROOT/a.txt', 'ROOT/b.txt'], context: 3}}",
		"{csv: {path: 'ROOT/rows.csv', fields: {image: {columns: file, decode: image}, n: n}}}",
		"{images: {image: ['ROOT/photos/b/1.png', 'ROOT/photos/a/0.png']}}",
		"{webdataset: {path: ['ROOT/shards/3.tar', 'ROOT/shards/1.tar'], fields: {label: cls}}}",
	}
	if folders {
		sources = append(sources, shardSource, "{image_folder: {path: 'ROOT/photos', on_error: skip}}", "{images: {image: 'ROOT/photos/*/1?.png'}}",
			"{mix: {of: [{source: {images: {image: 'ROOT/photos/a'}}, stages: [cache]}, {source: {images: {image: 'ROOT/photos/b'}}, stages: [patches: 1]}]}}")
	}
	for _, source := range sources {
		for _, steps := range []string{"shuffle, batch: 3, prefetch", "shuffle: 4, window: 2"} {
			from := stages.Position{Pass: 1, Element: 1}
			if got, want := readFrom(t, root, source, steps, from), readFrom(t, local, source, steps, from); !slices.Equal(got, want) {
				t.Errorf("%s | %s from %s gives %v, want %v", source, steps, root, got, want)
			}
		}
	}
}

func TestRemoteFilesGiveTheBatchesOfLocalOnes(t *testing.T) {
	_, local := serve(t, s3)
	wantAsLocal(t, local, "s3://owner/name", true)
	_, local = serve(t, func(dir string) http.Handler { return remotetest.Hub{Dir: dir} })
	wantAsLocal(t, local, "hf://owner/name", true)
	web, local := serve(t, remotetest.Web)
	wantAsLocal(t, local, web.URL+"/owner/name", false)
}

func TestShardsGiveSamplesBeforeTheyHaveAllArrived(t *testing.T) {
	server, _ := serve(t, s3)
	server.Break(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.Header.Get("Range"), "bytes=0-") || !strings.HasSuffix(r.URL.Path, "3.tar") {
			next.ServeHTTP(w, r)
		} else {
			<-r.Context().Done()
		}
	})
	if got := readFrom(t, "s3://owner/name", shardSource, "shuffle: 3, take: 5", stages.Position{}); len(got) != 5 {
		t.Errorf("got %v", got)
	}
}

func TestLargeShardsAreMixedWithoutBeingCounted(t *testing.T) {
	_, local := serve(t, s3)
	tables.StreamShardsOver(t, 1)
	read := func(from stages.Position) []string {
		return readFrom(t, "s3://owner/name", shardSource, "shuffle: 2", from)
	}
	first, second := read(stages.Position{}), read(stages.Position{Pass: 1})
	all := slices.Sorted(slices.Values(readFrom(t, local, shardSource, "", stages.Position{})))
	if !slices.Equal(slices.Sorted(slices.Values(first)), all) || slices.Equal(first, second) || !slices.Equal(read(stages.Position{Pass: 1, Element: 7}), second[7:]) {
		t.Errorf("the passes are %v and %v", first, second)
	}
}

func TestSamplesAreDownloadedManyAtOnceAndOnlyForTheirOwnRank(t *testing.T) {
	server, _ := serve(t, s3)
	d := sourcetest.Dataset(t, "{image_folder: 's3://owner/name/photos'}", "map: {ops: [identity], workers: 1}, batch: 4", nil)
	storage.Reset(storage.Settings{CacheDir: t.TempDir()})
	var asked atomic.Int64
	together := make(chan struct{})
	server.Break(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet {
			if asked.Add(1) == 20 {
				close(together)
			}
			<-together
		}
		next.ServeHTTP(w, r)
	})
	it, err := d.Open(t.Context(), stages.Options{Passes: 1, Keep: func(element int) bool { return element%2 == 0 }})
	sourcetest.Must(t, err)
	defer it.Close()
	for range 10 {
		_, err := it.Next(t.Context())
		sourcetest.Must(t, err)
	}
	if asked.Load() != 20 {
		t.Errorf("half of 40 images took %d requests", asked.Load())
	}
}

func TestAFailingServerIsNeverTakenForADamagedSample(t *testing.T) {
	for _, source := range []string{"{image_folder: {path: 's3://owner/name/photos', on_error: skip}}", "{webdataset: {path: 's3://owner/name/shards', fields: {label: cls}, on_error: skip}}"} {
		server, _ := serve(t, s3)
		d := sourcetest.Dataset(t, source, "", nil)
		storage.Reset(storage.Settings{CacheDir: t.TempDir(), Backoff: time.Microsecond})
		server.Break(remotetest.CutAfter(0))
		_, err := sourcetest.ReadPass(t, d, stages.Position{})
		if err == nil || !strings.Contains(err.Error(), "s3://owner/name/") || strings.Contains(err.Error(), "ulimit") {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func TestListsOfPaths(t *testing.T) {
	files := sourcetest.Files{
		"a.csv": "n\n1\n", "more/b.csv": "n\n2\n",
		"p/cat/1.png": pngOf(1, 1), "q/cat/1.png": pngOf(1, 2), "q/bee/1.png": pngOf(1, 3), "m/1_mask.png": pngOf(1, 4), "n/1_mask.png": pngOf(1, 5),
	}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, "{csv: {path: [more, a.csv], fields: {n: n}}}", "batch: 2", files), "float32[2][2 1]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, "{image_folder: {path: [p, q], channels: 1}}", "batch: 3", files), "uint8[3 1 1 1][1 3 2] int64[3][1 0 1]")
	sourcetest.WantSamples(t, sourcetest.Dataset(t, "{images: {image: [p/cat, q/cat], mask: [m, n]}}", "batch: 2", files), "uint8[2 1 1 1][1 2] uint8[2 1 1 1][4 5]")
	for list, want := range map[string]string{"[]": "empty list", "[a.csv, a.csv]": "twice", "[a.csv, b.csv]": "b.csv does not exist"} {
		d := sourcetest.Compile(sourcetest.WriteSpec(t, "train: {source: {csv: {path: "+list+", fields: {n: n}}}}", files), stages.Part{})
		if faults := d.Faults.Errors(); len(faults) != 1 || !strings.Contains(faults[0].Message, want) {
			t.Errorf("%s gives %v", list, faults)
		}
	}
}
