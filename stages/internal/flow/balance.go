package flow

import (
	"fmt"
	"io"
	"math"
	"math/bits"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Balance draws count samples from each pass, or as many as it has if count is 0. Each class in a field is equally
// likely, and so is each sample within a class. It computes only that field, and only once if it is the same in every pass.
func (p *Plan) Balance(field, count int, key random.Key, sameEachPass bool) {
	s := filterStage{name: "balance", mapPlan: p.pending.only(field), judge: classOf}
	if sameEachPass && p.indexed() {
		s.results = new(filterResults)
	}
	p.varies = true
	draws := "as many draws as samples"
	if count > 0 {
		draws = fmt.Sprintf("%d draws", count)
	}
	// It is not among the choices, since any sample may be drawn, in one pass or another.
	p.add(fmt.Sprintf("balance: %s, by the %s from %v", draws, p.pending.chain.Out[field].Name, s.mapPlan), func(r *run, in stream) stream {
		return &balance{filterStream: s.open(r, in), root: key, count: count, places: map[int32]int{}}
	})
}

func classOf(b *sampleBuilder) (verdict, error) {
	value, converted := b.value(), b.scratch.Bytes(tensor.Float64.Size())
	sample.Convert(converted, tensor.Float64, value.Data, value.DType)
	class := tensor.View[float64](converted)[0]
	if class != math.Trunc(class) || math.Abs(class) > math.MaxInt32 {
		return verdict{}, fmt.Errorf("the field holds %v, which is not a class number; balance by a field that is", class)
	}
	return verdict{kept: true, number: int32(class)}, nil
}

// balance sorts a whole pass into classes before its first draw.
type balance struct {
	*filterStream
	root, key random.Key
	count     int

	classes     [][]element
	places      map[int32]int // of each class number in classes
	sorted      bool
	drawn, want int
	chunk       [256]element
}

func (b *balance) start(pass int) {
	b.filterStream.start(pass)
	for i, class := range b.classes {
		releaseAll(class)
		b.classes[i] = class[:0]
	}
	clear(b.places)
	b.key, b.sorted, b.drawn, b.want = b.root.With(pass), false, 0, 0
}

func (b *balance) read(dst []element) (int, error) {
	if err := b.sort(); err != nil {
		return 0, err
	}
	n := min(len(dst), b.want-b.drawn)
	if n == 0 {
		return 0, io.EOF
	}
	for i := range n {
		class, _ := bits.Mul64(b.key.Uint64(2*b.drawn), uint64(len(b.places)))
		member, _ := bits.Mul64(b.key.Uint64(2*b.drawn+1), uint64(len(b.classes[class])))
		dst[i] = b.classes[class][member].share()
		dst[i].pass = copyPass(dst[i].pass, b.drawn)
		b.drawn++
	}
	return n, nil
}

func (b *balance) sort() error {
	for !b.sorted {
		n, err := b.filterStream.read(b.chunk[:])
		if b.sorted = endOfPass(err); err != nil && !b.sorted {
			return err
		}
		for i, e := range b.chunk[:n] {
			place, met := b.places[b.verdicts[i].number]
			if !met {
				place = len(b.places)
				if b.places[b.verdicts[i].number] = place; place == len(b.classes) {
					b.classes = append(b.classes, nil)
				}
			}
			b.classes[place] = append(b.classes[place], e)
		}
		if b.want += n; b.sorted && b.want > 0 && b.count > 0 {
			b.want = b.count
		}
	}
	return nil
}
