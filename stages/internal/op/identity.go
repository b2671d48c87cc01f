package op

import (
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type identity struct{ Target }

func (*identity) traits() trait                               { return keepsBytes | perSample }
func (*identity) output(in sample.Field) (tensor.Type, error) { return in.Type, nil }
func (*identity) newNode(sample.Field) node                   { return new(alias) }

// alias passes its input's bytes on.
type alias struct{ in *Value }

func (a *alias) bind(b binding) error {
	a.in, b.out.data, b.out.row = b.in, b.in.data, b.in.row
	return nil
}

func (a *alias) read(dst []byte, from int) []byte { return a.in.read(dst, from) }
