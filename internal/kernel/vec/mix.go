package vec

// Term is a run of elements, by its offset, with a weight.
type Term struct {
	Offset int
	Weight float32
}

// Mixes is a list of weighted sums, laid out for Mix.
type Mixes struct {
	counts, offsets []int
	weights         []float32
	farthest        int // of the offsets
}

// Add appends a sum, which may have no terms.
func (m *Mixes) Add(terms []Term) {
	m.counts = append(m.counts, len(terms))
	for _, t := range terms {
		m.offsets, m.weights, m.farthest = append(m.offsets, t.Offset), append(m.weights, t.Weight), max(m.farthest, t.Offset)
	}
}

// Mix computes each sum of m over runs of src that are width long, and puts the results one after another in dst.
func (k *Kernels) Mix(dst, src []float32, width int, m *Mixes) {
	if len(m.counts) > 0 {
		k.mix(first(dst, len(m.counts)*width), first(src, m.farthest+width), width, m.counts, m.offsets, m.weights)
	}
}

func mixGo(dst, src []float32, width int, counts, offsets []int, weights []float32) {
	clear(dst)
	for _, count := range counts {
		for i, offset := range offsets[:count] {
			for j, v := range src[offset:][:width] {
				dst[j] += weights[i] * v
			}
		}
		dst, offsets, weights = dst[width:], offsets[count:], weights[count:]
	}
}
