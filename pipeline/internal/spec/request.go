package spec

import (
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/pipeline/internal/pretrained"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/usage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// Options hold what does not come from the spec. They are pipeline.Options, which describes them.
type Options struct {
	Set                   []string
	Device, DefaultDevice string
	Libraries             devices.Libraries
	Runs                  string
	CacheDir              string
	CacheSize             schema.Bytes
	Logger                hclog.Logger
	Kinds                 schema.Catalog
	Strict                bool
}

// Scope says how much of a spec is compiled and checked.
type Scope int

// The scopes. Only a plan of the WholeSpec can be run.
const (
	WholeSpec    Scope = iota
	DataAndSplit       // the datasets, and the keys that divide the training set
	DataOnly           // each dataset by itself
)

// Request is all that a Plan is compiled from. A changed copy compiles a variant of the plan, or another fold.
type Request struct {
	Path      string
	Text      []byte // stands for the file, unless it is nil
	Options   Options
	Overrides []schema.Override
	Prefetch  *stages.Prefetch // if set, replaces the training set's
	Fold      int
	Scope     Scope
	// RunFolder, if set, may hold a run of the spec. What that run has copied, such as a tokenizer, is read from there.
	RunFolder string

	// Recall, if set, gives what a stored run measured on its training data, or nil if there is no such run. If it
	// gives any, Only is the one dataset that is compiled. The fold counts only if the run is cross-validated.
	Recall func(fold int, crossValidated bool) (*result.Signature, error)
	Only   string
}

// runFolder is the request's, or else the folder of a spec that a run stored.
func (r Request) runFolder() string {
	if dir := folder.Folder(filepath.Dir(r.Path)); r.RunFolder == "" && filepath.Base(r.Path) == folder.Spec && dir.IsRun() {
		return string(dir)
	}
	return r.RunFolder
}

// NewRequest checks the options, and asks for the spec at a path. Remote files are looked at afresh from here on.
func NewRequest(path string, o Options) (Request, error) {
	if o.Logger == nil {
		o.Logger = hclog.NewNullLogger()
	}
	r := Request{Path: path, Options: o}
	if o.CacheSize < 0 {
		return r, usage.Errorf("the cache's size is %d, but cannot be negative", o.CacheSize)
	}
	storage.Reset(storage.Settings{CacheDir: o.CacheDir, CacheSize: int64(o.CacheSize)})
	for _, kind := range []string{o.Device, o.DefaultDevice} {
		if kinds := []string{devices.Auto, devices.CPU, devices.CUDA}; kind != "" && !slices.Contains(kinds, kind) {
			return r, usage.Errorf("%q is not a kind of device%s", kind, schema.Suggest(kind, kinds))
		}
	}
	for _, arg := range o.Set {
		override, err := schema.ParseOverride(arg)
		if err != nil {
			return r, usage.Wrap(err)
		}
		r.Overrides = append(r.Overrides, override)
	}
	return r, nil
}

// Load decodes the spec, and checks each option by itself. It gives nil if the file cannot be read or parsed.
func (r Request) Load(faults *schema.Faults) (*Spec, *schema.Document) {
	s := new(Spec)
	document := schema.LoadText(r.Path, r.Text, s, append(Catalog(), r.Options.Kinds...), r.Overrides, faults)
	if document == nil {
		return nil, nil
	}
	return s, document
}

// NewModel expands the model of a spec that the request has loaded, with what its run has kept of the pretrained layers.
func (r Request) NewModel(s *Spec, faults *schema.Faults) *model.Model {
	kept, err := pretrained.Kept(folder.Folder(r.runFolder()))
	if err != nil {
		faults.Errorf(s.Model.Place, "%v", err)
	}
	return model.New(s.Model, s.Seed, kept, faults)
}
