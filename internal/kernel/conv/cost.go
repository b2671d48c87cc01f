package conv

import "github.com/pipe/pipe/internal/kernel/gemm"

// Costs, in units of the time that one multiplication takes in a large matrix product.
const (
	pointCost  = 8  // to transform one channel of a tile, for each of its points
	filterCost = 8  // to transform the weights of one channel and filter, for each point
	packCost   = 12 // to pack one weight
	memoryCost = 16 // to read or write one element of a large tensor
	sumCost    = 6  // to start and store one sum
)

func (p *problem) directCost() int {
	work := p.work()
	if p.groups > 1 { // Short sums into single vectors run at about two thirds of the speed.
		work += work / 2
	}
	return work + packCost*p.kernelLen() + sumCost*p.pixels()*p.dst.c
}

// tiledCost is that of some tilings of the problem, and of the rest of dst in the direct form.
func (p *problem) tiledCost(tilings []tiling) (cost int) {
	for i := range tilings {
		cost += tilings[i].cost()
	}
	if !p.kernelGrad && p.window.Stride != [3]int{1, 1, 1} { // The tiles lie scattered in src or in dst.
		cost += cost / 4
	}
	for _, rest := range p.rest() {
		cost += rest.directCost() * 3 / 2 // Its loops are short, and so less efficient.
	}
	if tilings[0].x.side() > 6 { // It rounds worse, so it must win clearly.
		cost += cost / 16
	}
	return cost
}

func (t *tiling) cost() int {
	p := &t.problem
	pairs := p.planeTaps() * p.channels() * p.dst.c
	transforms := pointCost * (t.parts()*max(p.src.c, gemm.Lanes(p.level)) + p.dst.c)
	perTile := t.y.multiplications()*t.x.multiplications()*pairs + t.points()*(transforms+sumCost*p.dst.c)
	return t.count()*perTile + filterCost*t.points()*t.parts()*pairs
}
