package tables_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

func message(number protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

// example is a record with the features n (packed), f (not packed), raw and png.
func example(n int64) string {
	feature := func(key string, kind protowire.Number, list string) string {
		return message(1, message(1, key)+message(2, message(kind, list)))
	}
	float := string(protowire.AppendFixed32(protowire.AppendTag(nil, 1, protowire.Fixed32Type), math.Float32bits(0.5)))
	data := message(1, feature("n", 3, message(1, string(protowire.AppendVarint(nil, uint64(n)))))+
		feature("f", 2, float+float)+feature("raw", 1, message(1, "\x01\x00\x00\x01"))+feature("png", 1, message(1, pngOf(1, 5, 6))))
	return summed(string(binary.LittleEndian.AppendUint64(nil, uint64(len(data))))) + summed(data)
}

func summed(data string) string {
	crc := crc32.Checksum([]byte(data), crc32.MakeTable(crc32.Castagnoli))
	return string(binary.LittleEndian.AppendUint32([]byte(data), (crc>>15|crc<<17)+0xa282ead8))
}

func tfrecordOf(fields string) string { return "{tfrecord: {path: 'part*', fields: {" + fields + "}}}" }

func TestFeaturesAreDecoded(t *testing.T) {
	const fields = "n: {}, f: {shape: [2, 1]}, raw: {decode: raw, dtype: int16, shape: 2}, png: {decode: image}, " +
		"rgb: {key: png, decode: image, shape: [-1, -1, 3]}"
	for _, content := range []string{example(-3), gzipped(example(-3))} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, tfrecordOf(fields), "", sourcetest.Files{"part": content}),
			"int64[][-3] float32[2 1][0.5 0.5] int16[2][1 256] uint8[1 2 1][5 6] uint8[1 2 3][5 5 5 6 6 6]")
	}
}

func TestFeaturesThatDoNotFitAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"pgn: {}":                                `no feature "pgn"; did you mean "png"?`,
		"f: {}":                                  "there are 2 values",
		"png: {}":                                "set decode",
		"raw: {decode: raw, shape: 3}":           "there are 4 bytes",
		"n: {decode: image}":                     "no bytes to decode",
		"f: {shape: -1}":                         "a length of 1 or more",
		"png: {decode: image, dtype: float32}":   "add a cast",
		"png: {decode: image, shape: [2, 2, 1]}": "the image is",
	} {
		sourcetest.WantRefusal(t, tfrecordOf(fields), sourcetest.Files{"part": example(1)}, want)
	}
}

func TestDamagedRecordsAreNamed(t *testing.T) {
	one := example(1)
	packed := gzipped(one + one)
	for content, want := range map[string]string{
		one + flip(one, 20):                  "record 2: the record is damaged: its checksum",
		one + flip(one, 0):                   "record 2: the file is damaged",
		one + one[:5]:                        "cut off",
		one + one[:12]:                       "cut off",
		one + one[:len(one)-1]:               "cut off",
		packed[:len(packed)-4]:               "cut off",
		flip(packed, len(packed)-6):          "checksum",
		"this is plain text":                 "not a TFRecord file",
		summed(strings.Repeat("\x7f", 8)):    "over the limit",
		strings.Repeat(one, 8000) + one[:40]: "cut off",
	} {
		sourcetest.WantRefusal(t, tfrecordOf("n: {}"), sourcetest.Files{"part": content}, "part", want)
	}
	skipping := "{tfrecord: {path: part, on_error: skip, fields: {n: {}}}}"
	sourcetest.WantSamples(t, sourcetest.Dataset(t, skipping, "", sourcetest.Files{"part": flip(one, 20) + example(2)}), "int64[][2]")
}

func TestRecordsResumeExactly(t *testing.T) {
	plain, packed := sourcetest.Files{}, sourcetest.Files{}
	for i := range int64(3) {
		name, content := fmt.Sprint("part", i), example(2*i)+example(2*i+1)
		plain[name], packed[name] = content, gzipped(content)
	}
	sourcetest.WantResumes(t, tfrecordOf("n: {}"), plain, 6)
	sourcetest.WantResumes(t, tfrecordOf("n: {}"), packed, 6)
}
