package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// Decode gives the text of some ids, special tokens included. It leaves out an id that no token has, and puts U+FFFD
// for bytes that are not UTF-8.
func (t *Tokenizer) Decode(ids []int32) string {
	var text strings.Builder
	d := t.NewDecoder()
	for _, id := range ids {
		text.WriteString(d.Next(id))
	}
	return text.String() + d.Flush()
}

// Decoder decodes ids one at a time, for one goroutine. All that Next and then Flush give is what Decode gives.
// To continue a prompt, pass it the prompt's ids first, since WordPiece puts no space before a text's first word.
type Decoder struct {
	scheme  scheme
	started bool
	pending []byte // the start of a character
}

// NewDecoder starts a text.
func (t *Tokenizer) NewDecoder() *Decoder { return &Decoder{scheme: t.scheme} }

// Next gives the characters that a token completes. It keeps back the bytes of a character that is not yet whole.
func (d *Decoder) Next(id int32) string {
	rest := d.scheme.appendText(d.pending, id, !d.started)
	d.started = d.started || len(rest) > 0
	var text strings.Builder
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		// The longest start of a character gives one U+FFFD, as Unicode advises.
		for r == utf8.RuneError && size < len(rest) && !utf8.FullRune(rest[:size+1]) {
			size++
		}
		text.WriteRune(r)
		rest = rest[size:]
	}
	d.pending = rest
	return text.String()
}

// Flush ends the text. It gives U+FFFD if the last character is not whole, and otherwise nothing.
func (d *Decoder) Flush() string {
	if len(d.pending) == 0 {
		return ""
	}
	d.pending = nil
	return string(utf8.RuneError)
}

// tokenWriter appends the bytes that a token of the vocabulary stands for.
type tokenWriter func(text []byte, token string, first bool) []byte

func parseDecoder(c component) (tokenWriter, error) {
	switch c.Type {
	case none:
		return writeSpaced, nil
	case "ByteLevel":
		return writeByteLevel, c.decode(new(byteLevelOptions))
	case "WordPiece":
		var d wordPieceDecoder
		err := c.decode(&d)
		return d.write, err
	}
	return nil, c.refuse("ByteLevel and WordPiece")
}

func writeSpaced(text []byte, token string, first bool) []byte {
	if !first {
		text = append(text, ' ')
	}
	return append(text, token...)
}

func writeByteLevel(text []byte, token string, _ bool) []byte {
	if raw, ok := tokenBytes(token); ok {
		token = raw
	}
	return append(text, token...)
}

type wordPieceDecoder struct {
	Prefix  string `json:"prefix"`
	Cleanup bool   `json:"cleanup"`
}

// cleanups are applied to each token in turn, in this order.
var cleanups = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"}, {" 'm", "'m"},
	{" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func (d wordPieceDecoder) write(text []byte, token string, first bool) []byte {
	if !first {
		var continues bool
		if token, continues = strings.CutPrefix(token, d.Prefix); !continues {
			token = " " + token
		}
	}
	if d.Cleanup {
		for _, c := range cleanups {
			token = strings.ReplaceAll(token, c[0], c[1])
		}
	}
	return append(text, token...)
}
