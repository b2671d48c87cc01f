package cpu

import (
	"testing"
	"testing/fstest"
)

func TestMemoryIsTheTightestLimit(t *testing.T) {
	root := fstest.MapFS{}
	for _, step := range []struct {
		file, text string
		want       int
	}{
		{"proc/cpuinfo", "model\t\t: 2\nmodel name\t: Abacus 9\n", 0},
		{"proc/meminfo", "MemTotal:        8 kB\nMemFree:  1 kB\n", 8192},
		{"proc/self/cgroup", "0::/users/job\n", 8192},
		{"sys/fs/cgroup/users/job/memory.max", "max\n", 8192},
		{"sys/fs/cgroup/memory.max", "9000\n", 8192},
		{"sys/fs/cgroup/users/memory.max", "5000\n", 5000},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n", 4000},
	} {
		root[step.file] = &fstest.MapFile{Data: []byte(step.text)}
		if model, memory := describeLinux(root); model != "Abacus 9" || memory != step.want {
			t.Errorf("with %s: got %q and %d bytes, want %d", step.file, model, memory, step.want)
		}
	}
}
