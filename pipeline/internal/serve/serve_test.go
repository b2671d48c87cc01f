package serve_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
	"github.com/pipe/pipe/pipeline/internal/serve"
	"github.com/pipe/pipe/pipeline/internal/tooltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The model doubles what the op has multiplied by ten.
const doubler = `
name: doubler
data:
  predict:
    source: {generate: {count: 1, fields: {x: {shape: [2], fill: ones}}}}
    stages: [{map: [{rescale: 10}]}, {batch: 1}]
model: [{expr: 2 * x}]
predict: {save: out.npy}
`

const inferRoute = "/v2/models/doubler/infer"

type server struct {
	t       testing.TB
	address string
	client  *http.Client
	stop    func() // waits until it has drained
}

func start(t testing.TB, dir string, o pipeline.ServeOptions) server {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan string), make(chan error, 1)
	o.Listen, o.Ready = "127.0.0.1:0", func(address string) { ready <- address }
	go func() { done <- pipeline.Serve(ctx, dir, o, pipeline.Options{Device: "cpu"}) }()
	s := server{t: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	select {
	case s.address = <-ready:
	case err := <-done:
		t.Fatal(err)
	}
	s.stop = sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(s.stop)
	return s
}

func startDoubler(t *testing.T, o pipeline.ServeOptions) server {
	return start(t, pipetest.New(t, doubler).Run().Dir, o)
}

// ask posts a body, or gets if that is "". The headers alternate names and values.
func (s server) ask(route, body string, headers ...string) (status int, answer string) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, _ := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+route, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := s.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s server) want(status int, text, route, body string, headers ...string) {
	s.t.Helper()
	if got, answer := s.ask(route, body, headers...); got != status || !strings.Contains(answer, text) {
		s.t.Errorf("%s with %.80q gave %d %.300q, want %d with %q", route, body, got, answer, status, text)
	}
}

func request(shape, data string) string {
	return fmt.Sprintf(`{"id": "7", "inputs": [{"name": "x", "datatype": "FP32", "shape": %s, "data": %s}]}`, shape, data)
}

func TestTheRoutesAnswer(t *testing.T) {
	s := startDoubler(t, pipeline.ServeOptions{})
	s.want(200, "true", "/v2/health/live", "")
	s.want(200, "true", "/v2/models/doubler/versions/1/ready", "")
	s.want(200, "binary_tensor_data", "/v2", "")
	s.want(200, `"inputs":[{"name":"x","datatype":"FP32","shape":[-1,2]}]`, "/v2/models/doubler", "")
	s.want(200, `"id":"7","outputs":[{"name":"output","datatype":"FP32","shape":[2,2],"data":[2,4,6,8]}]`, inferRoute, request("[2, 2]", "[[1, 2], [3, 4]]"))
	s.want(200, `"output":[20,40]`, "/predict", `{"x": [1, 2]}`)

	header := `{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": 8}}], "parameters": {"binary_data_output": true}}`
	floats := func(values ...float32) string { return string(tensor.Bytes(values)) }
	s.want(200, "8}}]}"+floats(2, 3), inferRoute, header+floats(1, 1.5), "Inference-Header-Content-Length", strconv.Itoa(len(header)))
	s.want(400, "only 4 are left", inferRoute, header+floats(1), "Inference-Header-Content-Length", strconv.Itoa(len(header)))
	s.want(200, `pipe_requests_total{code="200",route="infer"} 2`, "/metrics", "")
}

func TestBadRequestsNameTheirCauseAndHarmNoOther(t *testing.T) {
	s := startDoubler(t, pipeline.ServeOptions{MaxBody: 1000, MaxBatch: 4})
	bad := []struct {
		status            int
		text, route, body string
	}{
		{400, "must be a batch of float32 [2]", inferRoute, request("[1, 3]", "[1, 2, 3]")},
		{400, "has 1 values", inferRoute, request("[1, 2]", "[1]")},
		{400, "its shape", inferRoute, request("[4611686018427387904, 4]", "[]")},
		{400, "is not a number", inferRoute, request("[1, 2]", `[1, "2"]`)},
		{400, "not valid JSON", inferRoute, `{"inputs": [`},
		{400, "x is missing", inferRoute, `{}`},
		{404, "doubler", "/v2/models/other/infer", "{}"},
		{405, "POST", "/predict", ""},
		{413, "1000 bytes", "/predict", strings.Repeat(" ", 1001)},
		{400, "x", "/predict", `{"y": 1}`},
		{400, "the input", "/predict", "\x89PNG\r\n\x1a\n"},
	}
	var clients sync.WaitGroup
	for i, b := range slices.Repeat(bad, 4) {
		clients.Go(func() { s.want(b.status, b.text, b.route, b.body) })
		clients.Go(func() {
			s.want(200, fmt.Sprintf("[%d,2]", 2*i), inferRoute, request("[1, 2]", fmt.Sprintf("[%d, 1]", i)))
		})
	}
	clients.Wait()
}

func TestNoRequestNamesAFileOnTheServer(t *testing.T) {
	p := pipetest.New(t, `
data: {predict: {source: {csv: {path: rows.csv, fields: {image: {columns: file, decode: image}}}}, stages: [{batch: 1}]}}
model: [{expr: image + 1}]
predict: {save: out.npy}`)
	p.Picture("secret.png", tensor.Of([]uint8{41}, 1, 1, 1))
	p.Write("rows.csv", "file\nsecret.png\n")
	s := start(t, p.Run().Dir, pipeline.ServeOptions{})
	s.want(200, "42", "/predict", p.Read("secret.png"))
	for _, name := range []string{filepath.ToSlash(p.Path("secret.png")), "../../../../../.." + filepath.ToSlash(p.Path("secret.png")), "http://" + s.address + "/v2"} {
		s.want(400, "file", "/predict", "file\n"+name+"\n")
		s.want(400, "file", "/predict", `{"file": "`+name+`"}`)
	}
	if _, counts := s.ask("/metrics", ""); strings.Contains(counts, `route="metadata"}`) {
		t.Error("the server fetched a URL")
	}
}

func TestATokenGuardsAllButTheHealthChecks(t *testing.T) {
	s := startDoubler(t, pipeline.ServeOptions{Token: "sesame"})
	s.want(200, "true", "/v2/health/ready", "")
	s.want(401, "token", "/metrics", "")
	s.want(401, "token", "/predict", `{"x": [1, 2]}`, "Authorization", "Bearer sesam")
	s.want(200, "40", "/predict", `{"x": [1, 2]}`, "Authorization", "bearer sesame")
}

// begin sends a request's header, and waits until the server asks for its body.
func (s server) begin(length int) (net.Conn, func() int) {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "POST /predict HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", length)
	reader := bufio.NewReader(conn)
	status := func() int {
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	if first := status(); first != http.StatusContinue {
		return conn, func() int { return first }
	}
	return conn, status
}

func TestASlowClientTimesOut(t *testing.T) {
	serve.SetPatience(t, 400*time.Millisecond)
	if _, status := startDoubler(t, pipeline.ServeOptions{}).begin(10); status() != http.StatusRequestTimeout {
		t.Error("the client got no 408")
	}
}

func TestOverloadIsRefusedUntilItHasPassed(t *testing.T) {
	s := startDoubler(t, pipeline.ServeOptions{MaxBody: 100_000})
	var held []net.Conn
	for range 520 { // Each holds the memory for the start of its body.
		conn, _ := s.begin(100_000)
		held = append(held, conn)
	}
	padded := `{"x": [1, 2]}` + strings.Repeat(" ", 90_000)
	s.want(429, "try again", "/predict", padded)
	for _, conn := range held {
		_ = conn.Close()
	}
	for status, tries := 0, 0; status != 200; tries++ {
		if status, _ = s.ask("/predict", padded); tries == 1000 {
			t.Fatalf("the server still answers %d", status)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestStoppingFinishesTheRequestsUnderWay(t *testing.T) {
	const row = `{"x": [1, 2]}`
	s := startDoubler(t, pipeline.ServeOptions{})
	conn, status := s.begin(len(row))
	go s.stop()
	for ready := 200; ready == 200; {
		ready, _ = s.ask("/v2/health/ready", "")
	}
	if fmt.Fprint(conn, row); status() != 200 {
		t.Error("the request was dropped")
	}
}

func TestTritonsClientIsUnderstood(t *testing.T) {
	run, s := tooltest.Python(t, "tritonclient.http"), startDoubler(t, pipeline.ServeOptions{Token: "sesame"})
	var got json.RawMessage
	run(&got, filepath.FromSlash("testdata/client.py"), s.address, "doubler", "sesame")
	if want := `{"ready": true, "outputs": [[[0.0, 2.0], [4.0, 6.0]], [[0.0, 2.0], [4.0, 6.0]]], "refusal": "400"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
