package pretrained

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/statedict"
)

// Manifest is all that is needed to build a model: everything but the values of its weights.
type Manifest struct {
	From   string                  `json:"from"`
	Config json.RawMessage         `json:"config"`
	Shapes map[string]tensor.Shape `json:"shapes"`
}

// ReadManifest reads the configuration of the model in a folder or on the hub, and the headers of its files of weights.
func ReadManifest(ctx context.Context, from string) (*Manifest, error) {
	files, err := Open(ctx, from)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	m := &Manifest{From: from, Config: files.config, Shapes: map[string]tensor.Shape{}}
	for _, name := range slices.Sorted(maps.Keys(files.holders)) {
		switch t, _ := files.holders[name].Type(name); {
		case !isWeight(name):
		case !t.DType.IsFloat():
			return nil, fmt.Errorf("the tensor %s is not float32, float16 or bfloat16; quantized weights are not implemented, so use the model that they were made from", name)
		default:
			m.Shapes[name] = t.Shape
		}
	}
	return m, nil
}

// Files are the open files of a model. Tensors are read when they are asked for.
type Files struct {
	from    string
	config  []byte
	open    []*statedict.File
	holders map[string]*statedict.File // of each tensor
}

// weightFiles are the names that a model's weights may have, in the order of preference. Each may instead have an index of shards.
var weightFiles = []string{"model.safetensors", "pytorch_model.bin"}

const indexSuffix = ".index.json"

// Open opens a model's files. It looks for no weights if the model is of no known family.
func Open(ctx context.Context, from string) (*Files, error) {
	f := &Files{from: from, holders: map[string]*statedict.File{}}
	if err := f.readConfig(ctx); err != nil {
		return nil, err
	}
	for _, name := range weightFiles {
		for _, open := range []func(context.Context, string) (bool, error){f.openWhole, f.openShards} {
			if found, err := open(ctx, name); err != nil {
				f.Close()
				return nil, err
			} else if found {
				return f, nil
			}
		}
	}
	return nil, fmt.Errorf("%s has no %s, whole or in shards; save or download the model again", from, strings.Join(weightFiles, " or "))
}

func (f *Files) readConfig(ctx context.Context) error {
	text, err := f.readJSON(ctx, configFile)
	if err != nil {
		if info, statErr := storage.Stat(ctx, f.from); statErr == nil && !info.IsDir() {
			return fmt.Errorf("%s is a file; name the folder that holds the model's %s", f.from, configFile)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; name a folder that save_pretrained wrote, or a model on the hub as hf://OWNER/NAME", err)
		}
		return err
	}
	f.config = text
	c, err := parseConfig(text)
	if err != nil {
		return err
	}
	_, err = familyOf(c)
	return err
}

func (f *Files) readJSON(ctx context.Context, name string) (text []byte, err error) {
	const largest = 64 << 20
	err = storage.View(ctx, storage.Join(f.from, name), func(r *io.SectionReader) error {
		if r.Size() > largest {
			return fmt.Errorf("%s has %d bytes, which is too many for a model's settings", name, r.Size())
		}
		text, err = io.ReadAll(r)
		return err
	})
	return text, err
}

func (f *Files) openFile(ctx context.Context, name string) (*statedict.File, error) {
	file, err := statedict.Open(ctx, storage.Join(f.from, name))
	if err == nil {
		f.open = append(f.open, file)
	}
	return file, err
}

func (f *Files) openWhole(ctx context.Context, name string) (found bool, err error) {
	file, err := f.openFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for _, tensor := range file.Names() {
		f.holders[tensor] = file
	}
	return true, nil
}

func (f *Files) openShards(ctx context.Context, name string) (found bool, err error) {
	name += indexSuffix
	text, err := f.readJSON(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(text, &index); err != nil || len(index.Shards) == 0 {
		return false, fmt.Errorf("%s has no weight_map that can be read; copy or download it again", name)
	}
	shards := map[string]*statedict.File{}
	for _, tensor := range slices.Sorted(maps.Keys(index.Shards)) {
		shard := index.Shards[tensor]
		if !filepath.IsLocal(shard) {
			return false, fmt.Errorf("%s names the shard %q, which is outside the model's folder", name, shard)
		}
		if shards[shard] == nil {
			if shards[shard], err = f.openFile(ctx, shard); errors.Is(err, fs.ErrNotExist) {
				return false, fmt.Errorf("the shard %s is missing from %s; copy or download the whole model again", shard, f.from)
			} else if err != nil {
				return false, err
			}
		}
		if _, ok := shards[shard].Type(tensor); !ok {
			return false, fmt.Errorf("%s has no tensor %s, though %s says so; copy or download the whole model again", shard, tensor, name)
		}
		f.holders[tensor] = shards[shard]
	}
	return true, nil
}

// Open opens the files that the manifest was read from, unless the model there has become another.
func (m *Manifest) Open(ctx context.Context) (*Files, error) {
	f, err := Open(ctx, m.From)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the model %s has gone, and the run has no checkpoint to carry on from; put the model back", m.From)
	} else if err != nil {
		return nil, err
	}
	var then, now any // A run's folder may have the JSON with other spaces and escapes.
	if json.Unmarshal(m.Config, &then) != nil || json.Unmarshal(f.config, &now) != nil || !reflect.DeepEqual(then, now) {
		f.Close()
		return nil, f.errChanged(configFile)
	}
	return f, nil
}

func (f *Files) errChanged(what string) error {
	return fmt.Errorf("%s of %s has changed since the run began; put the model back, or start a new run", what, f.from)
}

// Read gives a weight in pipe's layout, and in the type that it is stored in.
func (f *Files) Read(s Source) (tensor.Tensor, error) {
	file := f.holders[s.name]
	if file == nil {
		return tensor.Tensor{}, f.errChanged(s.name)
	}
	t, err := file.Read(s.name)
	if err != nil {
		return t, err
	}
	if !t.Shape.Equal(s.stored) {
		return t, f.errChanged(s.name)
	}
	return s.convert(t), nil
}

// Close releases the files.
func (f *Files) Close() {
	for _, file := range f.open {
		file.Close()
	}
}
