// Package record holds a run's metrics: named numbers in a fixed order, each epoch's line of metrics.jsonl, and their JSON.
package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"
)

// Float is a number that JSON can hold even if it is not finite: as "NaN", "Infinity" or "-Infinity".
type Float float64

// MarshalJSON implements json.Marshaler.
func (f Float) MarshalJSON() ([]byte, error) {
	switch value := float64(f); {
	case math.IsNaN(value):
		return []byte(`"NaN"`), nil
	case math.IsInf(value, 1):
		return []byte(`"Infinity"`), nil
	case math.IsInf(value, -1):
		return []byte(`"-Infinity"`), nil
	default:
		return json.Marshal(value)
	}
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Float) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	*f = Float(value)
	return err
}

// String gives the number to four or five digits, for people.
func (f Float) String() string {
	if size := math.Abs(float64(f)); size >= 0.01 && size < 1000 {
		return strconv.FormatFloat(float64(f), 'f', 4, 64)
	}
	return strconv.FormatFloat(float64(f), 'g', 4, 64)
}

// Value is a number with a name.
type Value struct {
	Name  string
	Value Float
}

// Values is numbers in the order in which they are reported. In JSON it is an object.
type Values []Value

// Get gives the number of a name.
func (v Values) Get(name string) (float64, bool) {
	if at := v.index(name); at >= 0 {
		return float64(v[at].Value), true
	}
	return 0, false
}

// Set adds a number, or replaces the one of that name.
func (v *Values) Set(name string, value float64) {
	if at := v.index(name); at >= 0 {
		(*v)[at].Value = Float(value)
	} else {
		*v = append(*v, Value{name, Float(value)})
	}
}

// Merge sets each of other's numbers.
func (v *Values) Merge(other Values) {
	for _, value := range other {
		v.Set(value.Name, float64(value.Value))
	}
}

func (v Values) index(name string) int {
	return slices.IndexFunc(v, func(value Value) bool { return value.Name == name })
}

// Names lists the numbers' names.
func (v Values) Names() (names []string) {
	for _, value := range v {
		names = append(names, value.Name)
	}
	return names
}

// Means gives the mean and the sample deviation of each of the first run's numbers.
func Means(runs []Values) (means, deviations Values) {
	if len(runs) == 0 {
		return nil, nil
	}
	for _, first := range runs[0] {
		var values []float64
		for _, run := range runs {
			if value, ok := run.Get(first.Name); ok {
				values = append(values, value)
			}
		}
		mean, deviation := stat.MeanStdDev(values, nil)
		means.Set(first.Name, mean)
		deviations.Set(first.Name, deviation)
	}
	return means, deviations
}

// Pairs alternates the names and the numbers, as a logger takes them.
func (v Values) Pairs() (pairs []any) {
	for _, value := range v {
		pairs = append(pairs, value.Name, value.Value)
	}
	return pairs
}

// MarshalJSON implements json.Marshaler.
func (v Values) MarshalJSON() ([]byte, error) {
	fields := make([][]byte, len(v))
	for i, value := range v {
		field, err := json.Marshal(map[string]Float{value.Name: value.Value})
		if err != nil {
			return nil, err
		}
		fields[i] = field[1 : len(field)-1]
	}
	return slices.Concat([]byte("{"), bytes.Join(fields, []byte(",")), []byte("}")), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Values) UnmarshalJSON(text []byte) error {
	d := json.NewDecoder(bytes.NewReader(text))
	if start, err := d.Token(); err != nil || start != json.Delim('{') {
		return errors.New("metrics must be a JSON object")
	}
	for *v = nil; d.More(); {
		name, err := d.Token()
		if err != nil {
			return err
		}
		value := Value{Name: name.(string)} // The decoder lets nothing else be a key.
		if err := d.Decode(&value.Value); err != nil {
			return err
		}
		*v = append(*v, value)
	}
	return nil
}

// Epoch is what one epoch reported: a line of metrics.jsonl. It holds no times, so equal runs have equal lines.
type Epoch struct {
	Epoch        int     // from 1
	Step         int     // the steps so far
	LearningRate float64 // of the next update; NaN where there is no model
	Metrics      Values
}

// Flat lists all of the epoch's numbers.
func (e Epoch) Flat() Values {
	flat := Values{{"epoch", Float(e.Epoch)}, {"step", Float(e.Step)}}
	if !math.IsNaN(e.LearningRate) {
		flat.Set("learning_rate", e.LearningRate)
	}
	return append(flat, e.Metrics...)
}

// MarshalJSON implements json.Marshaler.
func (e Epoch) MarshalJSON() ([]byte, error) { return e.Flat().MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (e *Epoch) UnmarshalJSON(text []byte) error {
	var flat Values
	err := flat.UnmarshalJSON(text)
	*e = Epoch{LearningRate: math.NaN()}
	for _, value := range flat {
		switch value.Name {
		case "epoch":
			e.Epoch = int(value.Value)
		case "step":
			e.Step = int(value.Value)
		case "learning_rate":
			e.LearningRate = float64(value.Value)
		default:
			e.Metrics = append(e.Metrics, value)
		}
	}
	return err
}

// Last gives the last value of each metric in a history.
func Last(history []Epoch) (last Values) {
	for _, epoch := range history {
		last.Merge(epoch.Metrics)
	}
	return last
}
