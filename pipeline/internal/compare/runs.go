package compare

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
)

// ListOptions say how a list of runs is ordered. They are pipeline.ListOptions, which describes them.
type ListOptions struct{ Sort, Mode string }

// ListRuns describes the runs at and under a folder. One that cannot be read is listed with the reason.
func ListRuns(dir string, o spec.Options, order ListOptions) ([]result.Run, error) {
	if len(o.Set) > 0 {
		return nil, usage.Errorf("runs are only read, so --set does not apply")
	}
	if order.Sort == "" && order.Mode != "" {
		return nil, usage.Errorf("--mode says which values of a metric come first; name one with --sort")
	}
	folders, err := findRuns(dir, o.Runs)
	if err != nil {
		return nil, err
	}
	list, unreadable := []result.Run{}, []result.Run{}
	var runs []stored
	var documents []*schema.Document
	for _, f := range folders {
		if s, err := readRun(f, o); err != nil {
			unreadable = append(unreadable, result.Run{Dir: string(f), Status: "unreadable", Error: err.Error()})
		} else {
			runs, documents = append(runs, s), append(documents, s.document)
		}
	}
	for i, settings := range differences(documents) {
		s := runs[i].summary
		list = append(list, result.Run{Dir: s.Dir, Name: s.Name, Status: s.Status, Error: s.Error, Epochs: s.Epochs, Metrics: s.Chosen(), Settings: settings})
	}
	if order.Sort != "" && len(runs) > 0 {
		goal, err := goalOf(runs, order.Sort, order.Mode, "--sort")
		if err != nil {
			return nil, err
		}
		score := func(r result.Run) float64 {
			if value, ok := r.Metrics.Get(order.Sort); ok && r.Status != result.Failed {
				return float64(goal) * value
			}
			return math.NaN() // which is less than any number
		}
		slices.SortStableFunc(list, func(a, b result.Run) int { return cmp.Compare(score(b), score(a)) })
	}
	return append(list, unreadable...), nil
}

// findRuns looks in dir, or else in the folder for new runs, which need not exist yet. It does not look inside a run.
func findRuns(dir, runs string) (found []folder.Folder, err error) {
	root := cmp.Or(dir, runs, folder.Runs)
	if err := usage.CheckLocal(root); err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); dir == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil || !info.IsDir() {
		return nil, usage.Errorf("%s is not a folder; name one that holds runs", root)
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		f := folder.Folder(filepath.Join(root, path))
		if err != nil || entry.Type().IsRegular() || !f.IsRun() || !f.Has(folder.Spec) {
			return err
		}
		if found = append(found, f); entry.IsDir() {
			return fs.SkipDir
		}
		return nil // It is a link, which is not followed further.
	})
	return found, err
}
