package standin_test

import (
	"strings"
	"testing"
)

// module makes a kernel of a body that starts on line 20. There %start is its parameter, %own is the address of the
// word that is as far from it as the thread's number, and %slot is the thread's word of a shared array.
func module(body string) string {
	return `.version 8.1
.target sm_70
.address_size 64
.visible .entry probe(.param .u64 address)
.maxntid 256
{
	.reg .pred %p, %odd;
	.reg .b16 %h;
	.reg .b32 %r<4>, %thread, %slot;
	.reg .b64 %start, %own;
	.shared .align 4 .b8 words[256];
	ld.param.u64 %start, [address];
	mov.u32 %thread, %tid.x;
	mad.wide.u32 %own, %thread, 4, %start;
	mov.u32 %slot, words;
	mad.lo.u32 %slot, %thread, 4, %slot;
	and.b32 %r0, %thread, 1;
	setp.ne.u32 %odd, %r0, 0;

` + body + "\n}\n"
}

// Each body runs on 64 threads a block, with an allocation of 256 bytes.
func TestFindsFaultsInKernels(t *testing.T) {
	const (
		write     = "st.shared.u32 [%slot], %thread;"
		barrier   = "bar.sync 0;"
		readFirst = "ld.shared.u32 %r1, [words];"
		store     = "st.global.u32 [%own], %r1;"
		firstWarp = "setp.lt.u32 %p, %thread, 32;"
	)
	for name, test := range map[string]struct {
		body, finding string
		blocks        int
	}{
		"nothing wrong":                       {body: write + barrier + readFirst + barrier + write + store},
		"threads that write next-door bytes":  {body: "mad.wide.u32 %own, %thread, 1, %start; st.global.u8 [%own], 1;"},
		"blocks that read the same words":     {body: "ld.global.nc.u32 %r1, [%own];", blocks: 2},
		"an update in place":                  {body: "ld.global.u32 %r1, [%own];" + store},
		"an undefined value that goes unused": {body: "@%odd mov.u32 %r1, 1; add.u32 %r1, %r1, 1; @%odd " + store},
		"lanes that meet again at a barrier":  {body: "@%odd bra aside; back:" + barrier + "ret; aside: bra back;"},

		"one byte past the end": {
			body:    "st.global.u8 [%own+4], 0;",
			finding: "kernel probe: out of bounds: a write of 1 bytes at offset 256 of an allocation of 256, at line 20 (st.global.u8 [%own+4], 0;)",
		},
		"before the start":       {body: "ld.global.u32 %r1, [%own+-4];", finding: "out of bounds: a read of 4 bytes"},
		"a null pointer":         {body: "mov.u64 %own, 0; ld.u32 %r1, [%own];", finding: "not the device's"},
		"past a shared array":    {body: "st.shared.u32 [%slot+4], 0;", finding: "offset 256 of words, which has 256"},
		"past the parameters":    {body: "ld.param.u32 %r1, [address+8];", finding: "offset 8 of address"},
		"the wrong state space":  {body: "ld.local.u32 %r1, [%slot];", finding: "words is in another state space"},
		"a misaligned vector":    {body: "ld.global.v2.u32 {%r1, %r2}, [%own];", finding: "a misaligned access of 8 bytes"},
		"an underaligned array":  {body: "ld.shared.v2.u32 {%r1, %r2}, [words];", finding: "misaligned"},
		"a read after a write":   {body: write + readFirst, finding: "a read of shared memory that thread 0 has written, with no barrier"},
		"a write after a read":   {body: write + barrier + readFirst + write, finding: "a write of shared memory that another thread has read"},
		"two lanes, one word":    {body: "st.global.u32 [%start], %thread;", finding: "a write of global memory that thread 30 has written"},
		"two blocks, one word":   {body: barrier + "st.global.u32 [%own], 0;" + barrier, blocks: 2, finding: "another block has written"},
		"another block's read":   {body: "ld.global.u32 %r1, [%own]; bar.sync 0; setp.eq.u32 %p, %ctaid.x, 0; @%p " + store, blocks: 2, finding: "another block has read"},
		"a stale cached read":    {body: "st.global.u32 [%own], 0; ld.global.nc.u32 %r1, [%own];", finding: "with .nc"},
		"a warp skips a barrier": {body: firstWarp + "@%p " + barrier, finding: "others of their block never reach, at line 20"},
		"two barriers":           {body: firstWarp + "@%p " + barrier + "@!%p " + barrier, finding: "others of their block never reach"},
		"lanes skip a barrier":   {body: "@%odd ret;" + barrier, finding: "others of their warp never reach"},
		"lanes skip a shuffle":   {body: "@%odd shfl.sync.bfly.b32 %r1, %thread, 2, 31, -1;", finding: "others of their warp never reach"},
		"a lane that has gone":   {body: "@%odd ret; shfl.sync.bfly.b32 %r1, %thread, 1, 31, -1;" + store, finding: "never written"},
		"a branch not uniform":   {body: "@%odd bra.uni end; end:", finding: "uniform branch"},
		"an unwritten register":  {body: "@%odd mov.u32 %r2, 1; add.u32 %r1, %r2, 1;" + store, finding: "a stored value depends on"},
		"unwritten shared words": {body: "@%odd " + write + barrier + readFirst + store, finding: "never written"},
		"an unwritten predicate": {body: "@%p ret;", finding: "a predicate depends on"},
		"a division by zero":     {body: "div.u32 %r1, 1, %thread;" + store, finding: "a stored value depends on"},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t)
			c.standin.Expect(test.finding)
			err := c.run(must(c.load(module(test.body))), max(test.blocks, 1), 64, c.alloc(256))
			if (err != nil) != (test.finding != "") {
				t.Errorf("the launch gave %v", err)
			}
		})
	}
}

func TestAFaultFailsEveryLaterCall(t *testing.T) {
	c := open(t)
	c.standin.Expect("out of bounds")
	freed := must(c.Alloc(4))
	c.want(c.Free(freed), "")
	c.want(c.run(must(c.load(module("st.global.u32 [%own], 0;"))), 1, 1, freed), "CUDA_ERROR_ILLEGAL_ADDRESS")
	c.want(c.Zero(c.stream, 0, 0), "CUDA_ERROR_ILLEGAL_ADDRESS")
}

func TestRefusesWhatItDoesNotKnow(t *testing.T) {
	edited := func(old, replacement string) string { return strings.Replace(module(""), old, replacement, 1) }
	for finding, ptx := range map[string]string{
		"unknown instruction 'atom.global.add.u32', at line 20": module("atom.global.add.u32 %r1, [%own], 1;"),
		"unknown instruction 'add.sat.s32'":                     module("add.sat.s32 %r1, %r0, 1;"),
		"unknown instruction 'div.f32'":                         module("div.f32 %r1, %r0, %r0;"),
		"unknown directive '.const'":                            module(".const .u32 c;"),
		"needs .target sm_80":                                   module("cvt.rn.bf16.f32 %h, %r0;"),
		"%own has the wrong type":                               module("add.u32 %r1, %own, 1;"),
		"'%r4' is not a register":                               module("mov.u32 %r4, 1;"),
		"there is no label nowhere":                             module("bra nowhere;"),
		"expected ';'":                                          module("not.b32 %r1, %r0, %r0;"),
		"48 KiB":                                                module(".shared .b8 more[49000];"),
		"add.rm.f32, which is not in src/proved.h":              "// Generated by pipe.\n" + module("add.rm.f32 %r1, %r0, %r0;"),
		"this .version has no target sm_90":                     edited("8.1\n.target sm_70", "7.0\n.target sm_90"),
		"sm_90 is newer than the card":                          edited("sm_70", "sm_90"),
	} {
		t.Run(finding, func(t *testing.T) {
			c := open(t)
			c.standin.Configure("capability=80")
			c.standin.Expect(finding)
			_, err := c.load(ptx)
			c.want(err, "CUDA_ERROR_INVALID_PTX")
		})
	}
}

func TestCountsInstructionsAndBytes(t *testing.T) {
	c := open(t)
	kernel := must(c.load(module("ld.global.u32 %r1, [%start]; @%odd st.global.u16 [%own], %r1; ret;")))
	c.want(c.run(kernel, 1, 40, c.alloc(256)), "")
	want := map[string]int{"runs": 1, "instructions": 40 * (7 + 3), "loaded": 40 * 4, "stored": 20 * 2, "distinct": 4 + 20*2}
	for name, want := range want {
		if got := c.standin.Count(name + ".probe"); got != want {
			t.Errorf("%s is %d, want %d", name, got, want)
		}
	}
}
