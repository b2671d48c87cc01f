package feed

import "github.com/pipe/pipe/internal/kernel/isa"

var levels = [isa.Levels]routines{
	isa.AVX2:   {8, atLeastAVX2, oneHotAVX2, streamAVX2},
	isa.AVX512: {16, atLeastAVX512, oneHotAVX512, streamAVX512},
}
