package table

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func text(s string) Cell { return Cell{Kind: Text, Data: []byte(s)} }

func TestNumbersAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]string{
		"007": "7", "+3": "3", "−2.5": "-2.5", ".5": "0.5", "5.": "5", "1E3": "1000", "1,234,567": "1234567",
		"1 234.5": "1234.5", "1'000": "1000", "9007199254740993": "9007199254740993", "TRUE": "1", "-Inf": "-Inf", "NaN": "", "#N/A": "",
	} {
		if got, err := text(written).Number(Point); err != nil || got.String() != want {
			t.Errorf("%q: got %v and the error %v, want %s", written, got, err, want)
		}
	}
}

func TestWhatIsNotANumberIsRefused(t *testing.T) {
	for _, written := range []string{"-", ".", "--1", "+-1", "1-2", "e5", "0x10", "1_000", "1 2", "12%", "$5", "1.2.3", "1e999", "2024-01-02"} {
		if got, err := text(written).Number(Point); !errors.Is(err, ErrNotNumber) {
			t.Errorf("%q: got %v and the error %v", written, got, err)
		}
	}
}

func TestOnlySomeNumbersTellTheDecimalMark(t *testing.T) {
	for written, want := range map[string]Mark{
		"1,5": Comma, "0,123": Comma, "1234,567": Comma, "1.234,5": Comma, "1.234.567": Comma,
		"1.5": Point, "0.123": Point, "1,234.5": Point, "12": 0, "a.b": 0,
	} {
		if got, doubtful := MarkOf([]byte(written)); got != want || doubtful {
			t.Errorf("%q: got %q, doubtful: %v; want %q", written, got, doubtful, want)
		}
	}
	for _, written := range []string{"1.234", "-12,345"} {
		if got, doubtful := MarkOf([]byte(written)); got != 0 || !doubtful {
			t.Errorf("%q: got %q, doubtful: %v", written, got, doubtful)
		}
	}
}

func TestEveryFloatIsReadBackWithEitherMark(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Float64().Draw(t, "value")
		mark := rapid.SampledFrom([]Mark{Point, Comma}).Draw(t, "mark")
		written := strings.Replace(strconv.FormatFloat(value, 'e', -1, 64), ".", string(mark), 1)
		if got, err := text(written).Number(mark); err != nil || got.Float != value {
			t.Fatalf("%q: got %v and the error %v", written, got, err)
		}
	})
}
