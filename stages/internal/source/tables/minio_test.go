package tables_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/storage/remote/remotetest"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

// startMinIO starts the server that PIPE_MINIO names on 127.0.0.1, with the bucket owner.
func startMinIO(t *testing.T) *minio.Client {
	program := os.Getenv("PIPE_MINIO")
	if program == "" {
		t.Skip("PIPE_MINIO does not name a MinIO server")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	sourcetest.Must(t, err)
	address := free.Addr().String()
	sourcetest.Must(t, free.Close())

	server := exec.CommandContext(t.Context(), program, "server", "--quiet", "--address", address, t.TempDir())
	server.Env = []string{"MINIO_ROOT_USER=" + remotetest.AccessKey, "MINIO_ROOT_PASSWORD=" + remotetest.SecretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "HOME=" + t.TempDir()}
	sourcetest.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The end of the test's context kills it.
	for name, value := range remotetest.Environment("http://"+address, t.TempDir()) {
		t.Setenv(name, value)
	}
	storage.Reset(storage.Settings{})

	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(remotetest.AccessKey, remotetest.SecretKey, ""), MaxRetries: 1})
	sourcetest.Must(t, err)
	for range 300 {
		if err = client.MakeBucket(t.Context(), "owner", minio.MakeBucketOptions{}); err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	sourcetest.Must(t, err)
	return client
}

func TestARealS3Server(t *testing.T) {
	client, files := startMinIO(t), bucketFiles(t)
	const odd = "owner/name/many/a b+c=é&%20"
	for i := range 1100 { // A listing has 1,000 to a page.
		files[fmt.Sprintf("%s/%d.csv", odd, i)] = fmt.Sprint("n\n", i, "\n")
	}
	for name, content := range files {
		_, err := client.PutObject(t.Context(), "owner", strings.TrimPrefix(name, "owner/"), strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
		sourcetest.Must(t, err)
	}
	wantAsLocal(t, filepath.Join(filepath.Dir(sourcetest.WriteSpec(t, "", bucketFiles(t))), "owner", "name"), "s3://owner/name", true)
	sourcetest.WantSamples(t, sourcetest.Dataset(t, "{csv: {path: 's3://"+odd+"', fields: {n: n}}}", "skip: 1098", nil), "float32[][1098]", "float32[][1099]")

	wantFailure := func(url, want string) {
		storage.Reset(storage.Settings{})
		if _, err := storage.Find(t.Context(), url); err == nil || !strings.Contains(err.Error(), url) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", url, err, want)
		}
	}
	wantFailure("s3://other/x.npy", `no bucket "other"`)
	wantFailure("s3://owner/name/y.npy", "no such object")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
	wantFailure("s3://owner/name/x.npy", "access was refused (SignatureDoesNotMatch)")
}
