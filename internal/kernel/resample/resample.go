// Package resample resizes and moves images, for the input pipeline. Every instruction set gives the same bits.
//
// Nearest-neighbour and bilinear sampling along a row is planned once for all rows, as blocks of outputs whose inputs
// lie within one vector, so that a permutation does the job of a slow gather. Wider filters take a pixel at a time.
package resample

// block is one vector of outputs. Lanes whose inputs lie outside the loaded vectors get arbitrary values,
// which the next block, or the scalar code after the last, overwrites.
type block struct {
	dst         int32 // the first output
	left, right int32 // the first element of each vector of inputs
}

// split appends blocks that cover the first outputs, and says how many. No block reaches past either row's end.
func split(blocks []block, left, right []int32, lanes, inputs int) (_ []block, covered int) {
	for lanes > 0 && inputs >= lanes && covered+lanes <= len(left) {
		leftCount, leftBase := reach(left[covered:covered+lanes], inputs)
		rightCount, rightBase := reach(right[covered:covered+lanes], inputs)
		blocks = append(blocks, block{int32(covered), leftBase, rightBase})
		covered += min(leftCount, rightCount)
	}
	return blocks, covered
}

// reach finds how many of a vector's indices, from the first on, one load serves, and where that load starts.
func reach(indices []int32, inputs int) (count int, base int32) {
	lanes := int32(len(indices))
	low, high := indices[0], indices[0]
	for _, i := range indices {
		if max(high, i)-min(low, i) >= lanes {
			break
		}
		low, high = min(low, i), max(high, i)
		count++
	}
	return count, min(low, int32(inputs)-lanes)
}
