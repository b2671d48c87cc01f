package storage

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// wantFolder compares the names and the contents of all the files in a folder, hidden ones too.
func wantFolder(t *testing.T, folder, want string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	must(t, err)
	var got []string
	for _, entry := range entries {
		must(t, View(t.Context(), filepath.Join(folder, entry.Name()), func(contents *io.SectionReader) error {
			data, err := io.ReadAll(contents)
			got = append(got, entry.Name()+"="+string(data))
			return err
		}))
	}
	if got := strings.Join(got, " "); got != want {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func writing(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, result)
	}
}

func TestWriteReplacesAFileWhollyOrNotAtAll(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new", "folder")
	path, failure := filepath.Join(folder, "f"), errors.New("failure")
	must(t, Write(t.Context(), path, writing("first", nil)))
	if err := Write(t.Context(), path, writing(strings.Repeat("long", 1<<12), failure)); !errors.Is(err, failure) {
		t.Errorf("got the error %v", err)
	}
	wantFolder(t, folder, "f=first")
	must(t, Write(t.Context(), path, writing("second", nil)))
	wantFolder(t, folder, "f=second")
}

func TestWriteGivesTheModeOfAnOrdinaryFile(t *testing.T) {
	folder := folderOf(t, "ordinary")
	must(t, Write(t.Context(), filepath.Join(folder, "atomic"), writing("", nil)))
	ordinary, err := Stat(t.Context(), filepath.Join(folder, "ordinary"))
	must(t, err)
	atomic, err := Stat(t.Context(), filepath.Join(folder, "atomic"))
	must(t, err)
	if atomic.Mode() != ordinary.Mode() {
		t.Errorf("the mode is %v, want %v", atomic.Mode(), ordinary.Mode())
	}
}

func TestPendingFilesAreHiddenAndTheLastCommitWins(t *testing.T) {
	folder := t.TempDir()
	var pending []*PendingFile
	for _, text := range []string{"one", "two"} {
		file, err := Create(t.Context(), filepath.Join(folder, "f"), 0o666)
		must(t, err)
		must(t, writing(text, nil)(file))
		pending = append(pending, file)
	}
	wantFound(t, folder, "*", "")
	must(t, pending[1].Commit())
	must(t, pending[0].Commit())
	pending[0].Discard()
	wantFolder(t, folder, "f=one")
}

func TestFailedCommitLeavesNoTemporaryFile(t *testing.T) {
	folder := folderOf(t, "taken/file")
	err := Write(t.Context(), filepath.Join(folder, "taken"), writing("text", nil))
	if entries, _ := os.ReadDir(folder); err == nil || len(entries) != 1 {
		t.Errorf("got the error %v and the entries %v", err, entries)
	}
}

func TestRemoveAbandonedTouchesOnlyTemporaryFiles(t *testing.T) {
	folder := folderOf(t, ".f", ".f2024", "f")
	file, err := Create(t.Context(), filepath.Join(folder, "f"), 0o666)
	must(t, err)
	must(t, file.temporary.Close())
	RemoveAbandoned(filepath.Join(folder, "f"))
	wantFolder(t, folder, ".f=.f .f2024=.f2024 f=f")
}

func TestScratchFileIsReadBackAndLeavesNoName(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	scratch, err := NewScratch()
	must(t, err)
	must(t, writing("abcdef", nil)(scratch))
	got := make([]byte, 3)
	if _, err := scratch.File().ReadAt(got, 2); err != nil || string(got) != "cde" {
		t.Errorf("read %q with the error %v", got, err)
	}
	wantFolder(t, folder, "")
}

func TestCreateLockedRemovesOnlyWhatNoOneIsWriting(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "f")
	live, err := CreateLocked(t.Context(), path, 0o600)
	must(t, err)
	defer live.Discard()
	must(t, os.WriteFile(filepath.Join(folder, ".f1234567890123456"), []byte("abandoned"), 0o600))
	second, err := CreateLocked(t.Context(), path, 0o600)
	must(t, err)
	second.Discard()
	_, err = io.WriteString(live, "whole")
	must(t, err)
	must(t, live.Commit())
	wantFolder(t, folder, "f=whole")
}
