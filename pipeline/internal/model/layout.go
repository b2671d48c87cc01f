package model

import (
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// warnOfChannelsFirst warns if a convolution reads something shaped like a field whose channels seem to come first.
// A kernel of one row says that the rows are meant as they are, as those of a time series.
func (b *builder) warnOfChannelsFirst(x node, kernel schema.Size) {
	shape := x.Shape[min(1, len(x.Shape)):]
	if !shape.LooksChannelsFirst() || len(kernel) == 2 && kernel[0] == 1 && kernel[1] > 1 {
		return
	}
	for _, name := range b.net.Batch.FieldNames() {
		if field := b.net.Batch.Fields[name]; field != nil && field.Shape.Equal(x.Shape) {
			b.net.faults.NamedWarnf(warning.ChannelsFirst, b.layer.place, "%s takes field %q, %v, for %d×%d pixels of %d channels; "+
				"if its channels come first, add the op transpose: [1, 2, 0] to each dataset", b.layer.Name, name, shape, shape[0], shape[1], shape[2])
			return
		}
	}
}
