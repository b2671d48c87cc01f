package remote

import (
	"os"
	"testing"

	"github.com/pipe/pipe/internal/storage/remote/remotetest"
)

// Nothing is asked of the endpoints, which do not exist.
func TestTheEndpointIsChosenAsByTheAWSCommandLine(t *testing.T) {
	for name, value := range remotetest.Environment("", t.TempDir()) {
		t.Setenv(name, value)
	}
	config := func(text string) func() {
		return func() {
			if err := os.WriteFile(os.Getenv("AWS_CONFIG_FILE"), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, step := range []struct {
		set  func()
		want string
	}{
		{config(""), "s3.amazonaws.com"},
		{config("[default]\nendpoint_url = http://a.test\n"), "a.test"},
		{config("[default]\nendpoint_url = http://a.test\nservices = mine\n[services mine]\ns3 =\n  endpoint_url = http://b.test\n"), "b.test"},
		{func() { t.Setenv("AWS_ENDPOINT_URL", "http://c.test") }, "c.test"},
		{func() { t.Setenv("AWS_ENDPOINT_URL_S3", "https://d.test:9000/") }, "d.test:9000"},
	} {
		step.set()
		if c, err := loadAWSConfig(New(Settings{}).web); err != nil || c.endpoint.Host != step.want {
			t.Errorf("got %+v and %v, want %s", c, err, step.want)
		}
	}
}
