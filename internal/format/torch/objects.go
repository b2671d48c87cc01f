package torch

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pipe/pipe/internal/tensor"
)

// Beside int64, bool, string and nil, a pickle's values are these.
type (
	tuple []any
	list  struct{ items []any }
	dict  struct{ items map[string]any }
	// global is a class or a function, as MODULE.NAME.
	global string
	// storage is a block of elements elsewhere in the file.
	storage struct {
		key   string
		dtype tensor.DType
	}
)

func newDict() *dict { return &dict{map[string]any{}} }

// set takes keys and values in turn. It drops a value whose key could not be part of a tensor's name.
func (d *dict) set(pairs []any) error {
	if len(pairs)%2 != 0 {
		return errDamaged
	}
	for pair := range slices.Chunk(pairs, 2) {
		switch key := pair[0].(type) {
		case string:
			d.items[key] = pair[1]
		case int64:
			d.items[strconv.FormatInt(key, 10)] = pair[1]
		}
	}
	return nil
}

var storageClasses = map[global]tensor.DType{
	"torch.FloatStorage": tensor.Float32, "torch.DoubleStorage": tensor.Float64,
	"torch.HalfStorage": tensor.Float16, "torch.BFloat16Storage": tensor.BFloat16,
	"torch.LongStorage": tensor.Int64, "torch.IntStorage": tensor.Int32, "torch.ShortStorage": tensor.Int16,
	"torch.CharStorage": tensor.Int8, "torch.ByteStorage": tensor.Uint8, "torch.BoolStorage": tensor.Bool,
}

// functions are all that a pickle may call.
var functions = map[global]func(args tuple) (any, error){
	"collections.OrderedDict":         orderedDict,
	"torch._utils._rebuild_tensor":    rebuildTensor,
	"torch._utils._rebuild_tensor_v2": rebuildTensor,
	"torch._utils._rebuild_parameter": func(args tuple) (any, error) { return argument[view](args, 0) },
}

func lookUp(module, name string) (global, error) {
	g := global(module + "." + name)
	if _, isStorage := storageClasses[g]; !isStorage && functions[g] == nil {
		return "", fmt.Errorf("the file needs %.100q, and pipe reads only tensors and runs no code; save it with torch.save(model.state_dict(), path)", g)
	}
	return g, nil
}

func argument[T any](args tuple, i int) (value T, err error) {
	if i < len(args) {
		if value, ok := args[i].(T); ok {
			return value, nil
		}
	}
	return value, errDamaged
}

// orderedDict has no argument, or from Python 2 a list of [key, value] lists.
func orderedDict(args tuple) (any, error) {
	d := newDict()
	if len(args) == 0 {
		return d, nil
	}
	pairs, err := argument[*list](args, 0)
	for i := 0; err == nil && i < len(pairs.items); i++ {
		var pair *list
		if pair, err = argument[*list](pairs.items, i); err == nil {
			err = d.set(pair.items)
		}
	}
	return d, err
}

// newStorage reads a persistent ID: ("storage", class, key, device, elements), and in a stream a view of it, which is None.
func newStorage(id tuple) (storage, error) {
	class, _ := argument[global](id, 1)
	key, err := argument[string](id, 2)
	if dtype, ok := storageClasses[class]; ok && err == nil && (len(id) < 6 || id[5] == nil) {
		return storage{key, dtype}, nil
	}
	return storage{}, errDamaged
}
