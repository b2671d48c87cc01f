package standin_test

import (
	"slices"
	"testing"
)

func (c *card) wantCounts(want map[string]int) {
	c.t.Helper()
	for name, want := range want {
		if got := c.standin.Count(name + ".probe"); got != want {
			c.t.Errorf("%s is %d, want %d", name, got, want)
		}
	}
}

// prologue is the number of instructions that module puts before a body.
const prologue = 7

func TestCountsInstructionsAndBytes(t *testing.T) {
	c := open(t)
	kernel := must(c.load(module("ld.global.u32 %r1, [%start]; @%odd st.global.u16 [%own], %r1; ret;")))
	c.want(c.run(kernel, 1, 40, c.alloc(256)), "")
	c.wantCounts(map[string]int{"runs": 1, "instructions": 40 * (prologue + 3), "loaded": 40 * 4, "stored": 20 * 2, "distinct": 4 + 20*2})
}

func TestASampleCountsForTheWholeGridAndStoresNothing(t *testing.T) {
	const blocks, threads = 5000, 32
	c := open(t)
	c.standin.Configure("sample=8")
	kernel := must(c.load(generated + module("mov.u32 %r1, %ctaid.x; mad.wide.u32 %own, %r1, 128, %own; st.global.u32 [%own], 1; ret;")))
	address, stored := c.alloc(4*blocks*threads), make([]byte, 4*blocks*threads)
	c.want(c.run(kernel, blocks, threads, address), "")
	c.wantCounts(map[string]int{"instructions": blocks * threads * (prologue + 4), "stored": len(stored), "distinct": len(stored)})
	c.want(c.Download(c.stream, stored, address), "")
	if slices.Max(stored) != 0 {
		t.Error("memory is no longer zero")
	}
}
