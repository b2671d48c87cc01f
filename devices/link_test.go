package devices_test

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// mesh is stand-in cards with a member on each device. Every value of replica r in stage s is 10·s + r + 1.
type mesh struct {
	*standin.Driver
	t      *testing.T
	set    devices.Set
	stages [][]device.Member
	log    bytes.Buffer
}

const meshValues = 300

func openMesh(t *testing.T, settings, nccl string, replicas, stages int) *mesh {
	m := &mesh{Driver: standin.Start(t, settings), t: t, stages: make([][]device.Member, stages)}
	t.Setenv("NCCL_ALGO", "")
	var err error
	m.set, err = devices.Open(devices.Config{
		Kind: devices.CUDA, Count: replicas * stages, Logical: 4, Deterministic: true,
		Libraries: devices.Libraries{OwnKernels: true, NCCL: cmp.Or(nccl, m.NCCL())},
		Logger:    hclog.New(&hclog.LoggerOptions{Output: &m.log}),
	})
	m.check(err)
	t.Cleanup(func() { m.check(m.set.Close()) })
	for i, d := range m.set {
		stream, err := d.(device.Device).NewStream()
		m.check(err)
		memory, err := d.(device.Device).Alloc(4 * meshValues)
		m.check(err)
		span, stage := device.Span{Memory: memory, Size: 4 * meshValues}, i%stages
		m.check(stream.Upload(span, tensor.Bytes(filled(10*stage+i/stages+1))))
		m.stages[stage] = append(m.stages[stage], device.Member{Stream: stream, Span: span})
	}
	return m
}

func filled(value int) []float32 { return slices.Repeat([]float32{float32(value)}, meshValues) }

func (m *mesh) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// link wants one line in the log, with the text.
func (m *mesh) link(text string) []device.Group {
	m.t.Helper()
	groups, err := m.set[0].(device.Linker).Link(devices.Alone(), program.Replicas, len(m.stages), m.stages)
	m.check(err)
	if log := m.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, text) {
		m.t.Errorf("the log is %q, want one line with %q", log, text)
	}
	return groups
}

func (m *mesh) sum(group device.Group, stage int) {
	var spans []device.Span
	for _, member := range m.stages[stage] {
		spans = append(spans, member.Span)
	}
	m.check(group.Run(program.AllReduce, spans, spans))
}

func (m *mesh) want(value func(stage, replica int) int) {
	m.t.Helper()
	for stage, members := range m.stages {
		for replica, member := range members {
			got := make([]float32, meshValues)
			m.check(cmp.Or(member.Stream.Download(tensor.Bytes(got), member.Span), member.Stream.Sync()))
			if want := value(stage, replica); !slices.Equal(got, filled(want)) {
				m.t.Errorf("replica %d of stage %d has %v, want all %d", replica, stage, got, want)
			}
		}
	}
}

// With hold, no work is done before the host waits for it, so only the streams keep it in order.
func TestReplicasOnTheirOwnCardsAddWithNCCL(t *testing.T) {
	for name, c := range map[string]struct {
		cards            string
		replicas, stages int
	}{
		"2 replicas":              {"2", 2, 1},
		"4 replicas":              {"4", 4, 1},
		"2 stages":                {"4", 2, 2},
		"stages that share cards": {"3", 3, 2},
	} {
		t.Run(name, func(t *testing.T) {
			m := openMesh(t, "hold=1 devices="+c.cards, "", c.replicas, c.stages)
			for stage, group := range m.link("on the GPUs") {
				m.sum(group, stage)
			}
			m.want(func(stage, _ int) int { return 10*stage*c.replicas + c.replicas*(c.replicas+1)/2 })
			for counter, each := range map[string]int{"ncclCommInitRank": 1, "NCCL_ALGO=Ring": 1, "ncclAllReduce": 2} {
				if got, want := m.Count(counter), each*len(m.set); got != want {
					t.Errorf("%s counts %d, want %d", counter, got, want)
				}
			}
			if features := m.set[0].Info().Features; !slices.Contains(features, "NCCL 2.32.3") {
				t.Errorf("the features are %q", features)
			}
		})
	}
}

func TestOtherwiseTheHostAddsAndTheLogSaysWhy(t *testing.T) {
	const failed = "[WARN]  replicas add their gradients on the host, as NCCL failed its check: why="
	for name, c := range map[string]struct{ settings, nccl, algorithm, log string }{
		"one card":            {settings: "devices=1", log: "share a GPU"},
		"a card for a stage":  {settings: "devices=2", log: "share a GPU"},
		"turned off":          {nccl: "none", log: "libraries.nccl is none"},
		"sums in any order":   {algorithm: "NVLS", log: "NCCL_ALGO=NVLS may reorder sums"},
		"a wrong sum":         {settings: "wrong=1", log: failed + `"a known sum came out wrong`},
		"no id":               {settings: "fail.ncclGetUniqueId=1", log: "when making an id"},
		"one cannot join":     {settings: "fail.ncclCommInitRank=2", log: "when joining"},
		"a later stage fails": {settings: "fail.ncclAllReduce=4", log: "when queuing a sum"},
	} {
		t.Run(name, func(t *testing.T) {
			m := openMesh(t, "devices=4 "+c.settings, c.nccl, 2, 2)
			t.Setenv("NCCL_ALGO", c.algorithm)
			if groups := m.link(c.log); groups != nil {
				t.Errorf("there are %d groups", len(groups))
			}
			m.want(func(stage, replica int) int { return 10*stage + replica + 1 })
		})
	}
}

func TestAReadOnAnotherStreamRacesWithTheSum(t *testing.T) {
	m := openMesh(t, "devices=2 hold=1", "", 2, 1)
	other, err := m.set[0].(device.Device).NewStream()
	m.check(err)
	m.sum(m.link("on the GPUs")[0], 0)
	m.Expect("race")
	m.check(cmp.Or(other.Download(make([]byte, 4), m.stages[0][0].Span), other.Sync()))
	if m.set.Close() == nil {
		t.Error("no stream failed")
	}
}

func TestANamedNCCLMustLoad(t *testing.T) {
	standin.Start(t, "")
	_, err := devices.List(devices.Libraries{NCCL: t.TempDir() + "/libnccl.so.2"})
	if err == nil || !strings.Contains(err.Error(), "correct the path of NCCL") {
		t.Errorf("the error is %v", err)
	}
}
