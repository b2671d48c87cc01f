package folder

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAFullDiskIsExplainedAndKeepsTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, Summary)
	if err := WriteBytes(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	err := Write(path, func(io.Writer) error { return &os.PathError{Op: "write", Path: "hidden", Err: syscall.ENOSPC} })
	if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "free some space") {
		t.Errorf("the error is %v", err)
	}
	files, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(path); string(text) != "old" || len(files) != 1 {
		t.Errorf("the file holds %q, among %v", text, files)
	}
}
