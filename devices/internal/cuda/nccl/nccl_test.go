package nccl

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/pieces"
	"github.com/pipe/pipe/devices/internal/cuda/probe"
)

//go:embed constants.go
var constants string

func realLibrary(t *testing.T) string { return pieces.NCCL.Need(t, "lib/libnccl.so.2") }

func TestMatchesHeader(t *testing.T) {
	err := probe.Binding{
		Library: realLibrary(t), Header: "nccl.h",
		Include: []string{pieces.NCCL.Need(t, "include"), pieces.Headers.Need(t, pieces.Target, "include")},
		API:     new(api), Constants: constants, Structs: map[string]any{"ncclUniqueId": uniqueID{}},
	}.Check()
	if err != nil {
		t.Error(err)
	}
}

func TestRealLibraryTellsItsVersionAndErrors(t *testing.T) {
	l, err := Load(realLibrary(t))
	if err != nil {
		t.Fatal(err)
	}
	if name := l.Name(); name != "NCCL 2.32.3" {
		t.Errorf("the name is %q", name)
	}
	err = l.Together(1, func(int) error { return l.AllReduce(0, 0, 0, 0, 1) })
	if err == nil || !strings.Contains(err.Error(), "invalid argument") {
		t.Errorf("a sum with no communicator gave %v", err)
	}
}
