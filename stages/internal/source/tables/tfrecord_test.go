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

func feature(key string, kind protowire.Number, list string) string {
	return message(1, message(1, key)+message(2, message(kind, list)))
}

func bytesFeature(key, value string) string { return feature(key, 1, message(1, value)) }

// intFeature is packed.
func intFeature(key string, values ...int64) string {
	var packed []byte
	for _, v := range values {
		packed = protowire.AppendVarint(packed, uint64(v))
	}
	return feature(key, 3, message(1, string(packed)))
}

func recordOf(features ...string) string {
	data := message(1, strings.Join(features, ""))
	return summed(string(binary.LittleEndian.AppendUint64(nil, uint64(len(data))))) + summed(data)
}

// example is a record with the features n (packed), f (not packed), raw and png.
func example(n int64) string {
	float := string(protowire.AppendFixed32(protowire.AppendTag(nil, 1, protowire.Fixed32Type), math.Float32bits(0.5)))
	return recordOf(intFeature("n", n), feature("f", 2, float+float), bytesFeature("raw", "\x01\x00\x00\x01"), bytesFeature("png", pngOf(1, 5, 6)))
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
		"f: {shape: 0}":                          "a length of 1 or more",
		"f: {shape: [-1, -1]}":                   "only one axis",
		"f: {shape: [-1, 3]}":                    "2 values, which do not fill",
		"png: {decode: tensor}":                  "set decode: raw",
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

func TestAbsentAndEmptyFeaturesAreFilledOrSkipped(t *testing.T) {
	beside := sourcetest.Files{"part": recordOf(intFeature("n", 1), bytesFeature("c", "dog")) + recordOf(intFeature("n"), bytesFeature("c", "cat")) +
		recordOf(bytesFeature("c", "dog")) + recordOf(intFeature("n", 4))}
	for fields, want := range map[string]string{
		"n: {missing: -1}, c: {classes: auto, missing: 2}": "int64[4][1 -1 -1 4] int64[4][1 0 1 2]",
		"n: {missing: mean}": "float32[4][1 2.5 2.5 4]",
		"n: {missing: skip}": "int64[2][1 4]",
		"c: {classes: [dog, cat], missing: skip, dtype: int8}": "int8[3][0 1 0]",
	} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, tfrecordOf(fields), "batch: 4", beside), want)
	}
	sourcetest.WantRefusal(t, tfrecordOf("n: {}"), beside, "record 3", "option missing")
	sourcetest.WantRefusal(t, tfrecordOf("c: {missing: 0}"), beside, "classes: auto")
	wantWarning(t, loadTrain(t, tfrecordOf("m: {missing: 0}"), beside), "absent_feature", `"m"`)
}

func TestAnAxisCanVary(t *testing.T) {
	beside := sourcetest.Files{"part": recordOf(intFeature("n", 1, 2, 3, 4), bytesFeature("b", "\x05")) +
		recordOf(intFeature("n"), bytesFeature("b", "")) + recordOf(intFeature("n", 6, 7), bytesFeature("b", "\x08\x09"))}
	sourcetest.WantSamples(t, sourcetest.Dataset(t, tfrecordOf("n: {shape: [-1]}, pairs: {key: n, shape: [-1, 2]}, b: {decode: raw, shape: [-1]}"), "", beside),
		"int64[4][1 2 3 4] int64[2 2][1 2 3 4] uint8[1][5]", "int64[0][] int64[0 2][] uint8[0][]", "int64[2][6 7] int64[1 2][6 7] uint8[2][8 9]")
}

func TestSerializedTensorsAreRead(t *testing.T) {
	// Tensors of int16, with the shapes [1, 2] and [2, 2].
	beside := sourcetest.Files{"part": recordOf(bytesFeature("x", "\x08\x05\x12\x08\x12\x02\x08\x01\x12\x02\x08\x02\x22\x04\x01\x00\xff\xff")) +
		recordOf(bytesFeature("x", "\x08\x05\x12\x08\x12\x02\x08\x02\x12\x02\x08\x02\x3a\x04\x03\x04\x05\x06"))}
	for _, options := range []string{"", ", dtype: int16, shape: [-1, 2]"} {
		sourcetest.WantSamples(t, sourcetest.Dataset(t, tfrecordOf("x: {decode: tensor"+options+"}"), "", beside), "int16[1 2][1 -1]", "int16[2 2][3 4 5 6]")
	}
	for options, want := range map[string]string{
		"decode: tensor, shape: [1, 2]":            "record 2",
		"decode: tensor, dtype: float16":           "the tensor is int16",
		"decode: raw, dtype: int16, shape: [1, 2]": "set decode: tensor",
		"decode: raw, shape: [-1]":                 "set decode: tensor",
	} {
		sourcetest.WantRefusal(t, tfrecordOf("x: {"+options+"}"), beside, want)
	}
}
