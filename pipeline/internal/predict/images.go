package predict

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

type tiffWriter struct {
	file   *folder.PendingFile
	pages  *tiff.Writer
	stacks bool // whether each result is a volume, whose planes are the pages
}

func newTIFF(path string, stacks bool) (writer[prediction], error) {
	file, err := folder.Create(path)
	if err != nil {
		return nil, err
	}
	return &tiffWriter{file, tiff.NewWriter(file), stacks}, nil
}

func (w *tiffWriter) write(p prediction) (err error) {
	if !w.stacks || len(p.result.Shape) < 3 {
		return w.pages.WritePage(p.result)
	}
	for z := 0; z < p.result.Shape[0] && err == nil; z++ {
		err = w.pages.WritePage(p.result.Row(z))
	}
	return err
}

func (w *tiffWriter) finish(err error) error {
	if err == nil {
		err = w.pages.Close()
	}
	return w.file.Finish(err)
}

// folderWriter fills a hidden folder, which takes its name once it is whole.
type folderWriter struct {
	path, hidden string
	suffix       string
	encode       func(io.Writer, prediction) error
	taken        map[string]bool
}

func writePNG(w io.Writer, p prediction) error { return picture.WritePNG(w, p.result) }

func newFolder(path, suffix string, encode func(io.Writer, prediction) error) (writer[prediction], error) {
	path = filepath.Clean(path)
	hidden := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".part")
	if err := os.RemoveAll(hidden); err != nil {
		return nil, err
	}
	return &folderWriter{path, hidden, suffix, encode, map[string]bool{}}, os.MkdirAll(hidden, 0o777)
}

func (w *folderWriter) write(p prediction) error {
	file, err := os.Create(filepath.Join(w.hidden, w.name(p.sample)))
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	if err = w.encode(buffer, p); err == nil {
		err = buffer.Flush()
	}
	return errors.Join(err, file.Close())
}

// name gives a file name that follows the sample's, holds no path, and has not been used, even in another case.
// A sample is named like 7, cat/1.jpg or stack.tif#3, which give 7.png, cat_1.png and stack_3.png.
func (w *folderWriter) name(sample string) string {
	stem := unsafeInName.ReplaceAllString(extension.ReplaceAllString(sample, "$1"), "_")
	name := stem + w.suffix
	for n := 2; w.taken[strings.ToLower(name)]; n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, w.suffix)
	}
	w.taken[strings.ToLower(name)] = true
	return name
}

var (
	extension    = regexp.MustCompile(`(?i:\.nii\.gz|\.\w+)(#\d+)?$`)
	unsafeInName = regexp.MustCompile(`[/\\:#\pC]`)
)

// finish moves the files one by one if the folder is there already, so that it replaces nothing but their names.
func (w *folderWriter) finish(err error) error {
	if err == nil && os.Rename(w.hidden, w.path) != nil {
		var files []os.DirEntry
		files, err = os.ReadDir(w.hidden)
		for _, file := range files {
			if err == nil {
				err = os.Rename(filepath.Join(w.hidden, file.Name()), filepath.Join(w.path, file.Name()))
			}
		}
	}
	return errors.Join(err, os.RemoveAll(w.hidden))
}
