// Package tfevents encodes the files that TensorBoard reads: TFRecord records, each of one tensorflow.Event message.
package tfevents

import (
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipe/pipe/internal/format/tfrecord"
	"github.com/pipe/pipe/pipeline/internal/record"
)

// The numbers of the fields, from TensorFlow's event.proto and summary.proto.
const (
	eventWallTime    = 1
	eventStep        = 2
	eventFileVersion = 3
	eventSummary     = 5
	summaryValue     = 1
	valueTag         = 1
	valueNumber      = 2
)

// Header is the record that starts a file.
func Header(now time.Time) []byte {
	return tfrecord.Frame(appendField(newEvent(now), eventFileVersion, []byte("brain.Event:2")))
}

// Scalars is the record that adds a point to the curve of each of the values.
func Scalars(now time.Time, step int, values record.Values) []byte {
	var summary []byte
	for _, v := range values {
		value := protowire.AppendTag(appendField(nil, valueTag, []byte(v.Name)), valueNumber, protowire.Fixed32Type)
		summary = appendField(summary, summaryValue, protowire.AppendFixed32(value, math.Float32bits(float32(v.Value))))
	}
	event := protowire.AppendVarint(protowire.AppendTag(newEvent(now), eventStep, protowire.VarintType), uint64(step))
	return tfrecord.Frame(appendField(event, eventSummary, summary))
}

func newEvent(now time.Time) []byte {
	seconds := float64(now.UnixMicro()) / 1e6
	return protowire.AppendFixed64(protowire.AppendTag(nil, eventWallTime, protowire.Fixed64Type), math.Float64bits(seconds))
}

func appendField(message []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), value)
}
