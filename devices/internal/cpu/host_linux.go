package cpu

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapMemory asks for huge pages, which spare large kernels most of their TLB misses.
func mapMemory(bytes int) (data []byte, release func() error, err error) {
	const hugePage = 2 << 20
	slack := 0 // to start on a huge page; it is never touched, so it takes no memory
	if bytes >= hugePage {
		slack = hugePage
	}
	mapped, err := unix.Mmap(-1, 0, bytes+slack, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, err
	}
	data = mapped
	if slack > 0 {
		data = mapped[-uintptr(unsafe.Pointer(&mapped[0]))%hugePage:]
		_ = unix.Madvise(data[:bytes], unix.MADV_HUGEPAGE) // a system without them works all the same
	}
	return data[:bytes:bytes], func() error { return unix.Munmap(mapped) }, nil
}

func describeHost() (model string, memory int) { return describeLinux(os.DirFS("/")) }

func describeLinux(root fs.FS) (model string, memory int) {
	kibibytes, _ := strconv.Atoi(strings.TrimSuffix(field(root, "proc/meminfo", "MemTotal"), " kB"))
	memory = kibibytes << 10
	for _, file := range limitFiles(root) {
		text, _ := fs.ReadFile(root, file)
		if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil { // no limit reads as "max"
			memory = min(memory, limit)
		}
	}
	return cmp.Or(field(root, "proc/cpuinfo", "model name"), runtime.GOARCH), memory
}

// limitFiles lists the files that may limit this process's memory: those of its control group and of each above it.
func limitFiles(root fs.FS) []string {
	files := []string{"sys/fs/cgroup/memory/memory.limit_in_bytes"} // version 1, as a container sees it
	for group := path.Join("/", strings.TrimPrefix(field(root, "proc/self/cgroup", "0"), ":")); ; group = path.Dir(group) {
		if files = append(files, path.Join("sys/fs/cgroup", group, "memory.max")); group == "/" {
			return files
		}
	}
}

// field finds the first line "key: value" in a file. It gives "" if there is none.
func field(root fs.FS, file, key string) string {
	text, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(string(text)) {
		if name, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
