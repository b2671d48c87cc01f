// Package tiff reads and writes TIFF and BigTIFF files, a page at a time.
package tiff

import "github.com/pipe/pipe/internal/tensor"

// The tags that matter here.
const (
	tagSubfileType     = 254
	tagOldSubfileType  = 255
	tagWidth           = 256
	tagHeight          = 257
	tagBits            = 258
	tagCompression     = 259
	tagPhotometric     = 262
	tagFillOrder       = 266
	tagDescription     = 270
	tagStripOffsets    = 273
	tagOrientation     = 274
	tagSamples         = 277
	tagRowsPerStrip    = 278
	tagStripBytes      = 279
	tagPlanar          = 284
	tagGroup3Options   = 292
	tagPredictor       = 317
	tagColorMap        = 320
	tagTileWidth       = 322
	tagTileHeight      = 323
	tagTileOffsets     = 324
	tagTileBytes       = 325
	tagInkSet          = 332
	tagExtraSamples    = 338
	tagSampleFormat    = 339
	tagJPEGTables      = 347
	tagLumaWeights     = 529
	tagSubsampling     = 530
	tagReferenceLevels = 532
	tagDepth           = 32997
	tagNoData          = 42113 // GDAL's
)

// The types of a tag's values.
const (
	typeShort    = 3
	typeLong     = 4
	typeRational = 5
	typeLong8    = 16
)

// typeSizes gives the bytes in a value of each type, and 0 for a number that is no type.
var typeSizes = [...]int{1: 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 16: 8, 8, 8}

// The values of tagCompression.
const (
	uncompressed = 1
	faxGroup3    = 3
	faxGroup4    = 4
	lzwCoded     = 5
	jpegCoded    = 7
	deflated     = 8
	packBits     = 32773
	oldDeflated  = 32946
	zstandard    = 50000
)

// The values of tagPredictor.
const (
	noPredictor      = 1
	integerPredictor = 2
	floatPredictor   = 3
)

// The values of tagPhotometric.
const (
	whiteIsZero = 0
	blackIsZero = 1
	rgb         = 2
	paletted    = 3
	cmyk        = 5
	yCbCr       = 6
)

// The values of tagExtraSamples.
const (
	premultipliedAlpha = 1
	straightAlpha      = 2
)

// The values of tagSampleFormat.
const (
	unsigned = 1
	signed   = 2
	floating = 3
)

// sampleTypes lists the element types of each sample format, narrowest first.
var sampleTypes = map[int][]tensor.DType{
	unsigned: {tensor.Uint8, tensor.Uint16, tensor.Uint32},
	signed:   {tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64},
	floating: {tensor.Float16, tensor.Float32, tensor.Float64},
}

// variant is what differs between classic TIFF and BigTIFF.
type variant struct {
	version    int
	countSize  int // bytes in a directory's number of entries
	offsetSize int // bytes in an offset, and in an entry's count and value
	offsetType int
}

var (
	classic = variant{version: 42, countSize: 2, offsetSize: 4, offsetType: typeLong}
	big     = variant{version: 43, countSize: 8, offsetSize: 8, offsetType: typeLong8}
)

// maxHeaderSize is the size of BigTIFF's header. Either header is two offsets long, the second the first directory's.
const maxHeaderSize = 16

func (d variant) entrySize() int { return 4 + 2*d.offsetSize }
