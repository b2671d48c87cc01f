package vec

// Term is a run of elements, by its offset, with a weight.
type Term struct {
	Offset int
	Weight float32
}

// WeightedSums is a list of weighted sums, laid out for WeightedSum.
type WeightedSums struct {
	counts, offsets []int
	weights         []float32
	farthest        int // the largest offset
}

// Add appends a sum, which may have no terms.
func (m *WeightedSums) Add(terms []Term) {
	m.counts = append(m.counts, len(terms))
	for _, t := range terms {
		m.offsets, m.weights, m.farthest = append(m.offsets, t.Offset), append(m.weights, t.Weight), max(m.farthest, t.Offset)
	}
}

// WeightedSum computes each sum of m over runs of src that are width long, and puts the results one after another in dst.
func (k *Kernels) WeightedSum(dst, src []float32, width int, m *WeightedSums) {
	if len(m.counts) > 0 {
		k.weightedSum(first(dst, len(m.counts)*width), first(src, m.farthest+width), width, m.counts, m.offsets, m.weights)
	}
}

func weightedSumGo(dst, src []float32, width int, counts, offsets []int, weights []float32) {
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
