package source

import (
	"context"
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/schema"
)

// TokenizerName is the option tokenizer.
type TokenizerName struct {
	Word tokenizerWord
	Path schema.Path
}

// Forms implements schema.Union.
func (n *TokenizerName) Forms() []any { return []any{&n.Word, &n.Path} }

func (n TokenizerName) String() string { return string(n.Word) + string(n.Path) }

// IsCharacters reports whether the tokenizer is made of the training set's characters.
func (n TokenizerName) IsCharacters() bool { return n.Word == "characters" }

// tokenizerWord is a type of its own so that any other text is taken for a path.
type tokenizerWord string

func (tokenizerWord) Choices() []string { return []string{"bytes", "characters"} }

func (w *tokenizerWord) UnmarshalText(text []byte) error {
	if *w = tokenizerWord(text); !slices.Contains(w.Choices(), string(text)) {
		return errors.New("it is neither bytes nor characters")
	}
	return nil
}

// Tokens describes a field that holds a tokenizer's ids.
type Tokens struct {
	tokenizer.Named
	Place    schema.Place // of the option tokenizer
	Greatest int32        // of the ids that have been seen in the field so far
	SeenAll  bool         // whether those are all the ids that it holds
}

// Tokenizers opens each tokenizer of a spec once, so that one name gives the same ids in every dataset.
type Tokenizers struct {
	// RunFolder, if set, may hold a run of the spec. That run's copies then take the place of the originals.
	RunFolder string

	stored []tokenizer.Named
	used   []tokenizer.Named
}

// Used lists the tokenizers that have been opened, in order.
func (t *Tokenizers) Used() []tokenizer.Named { return slices.Clone(t.used) }

// Tokenizer opens a tokenizer. If that is characters, and this is the training set, collect is called to find them.
func (env Env) Tokenizer(name TokenizerName, collect func(*tokenizer.CharacterSet) error) (named tokenizer.Named, err error) {
	t, matches := env.Tokenizers, func(t tokenizer.Named) bool { return t.Name == name.String() }
	if i := slices.IndexFunc(t.used, matches); i >= 0 {
		return t.used[i], nil
	}
	if t.RunFolder != "" && t.stored == nil {
		if t.stored, err = tokenizer.Stored(env.Context, t.RunFolder); err != nil {
			return named, err
		}
	}
	if i := slices.IndexFunc(t.stored, matches); i >= 0 {
		named = t.stored[i]
	} else if named, err = name.open(env.Context, env.Training, collect); err != nil {
		return named, err
	}
	t.used = append(t.used, named)
	return named, nil
}

func (n TokenizerName) open(ctx context.Context, training bool, collect func(*tokenizer.CharacterSet) error) (t tokenizer.Named, err error) {
	switch t.Name = n.String(); {
	case n.Path != "":
		t.Tokenizer, err = tokenizer.Load(ctx, t.Name)
	case !n.IsCharacters():
		t.Tokenizer = tokenizer.Bytes()
	case !training:
		err = errors.New("characters are those of data.train, which does not use that tokenizer; use it there too, or name an earlier run's, as in tokenizer: RUN/tokenizer")
	default:
		var set tokenizer.CharacterSet
		if err = collect(&set); err == nil {
			t.Tokenizer, err = tokenizer.Characters(set.String())
		}
	}
	return t, err
}

// ExplainText adds the fix to the error of a text that cannot be encoded.
func ExplainText(err *tokenizer.TextError) error {
	if err.Invalid {
		return errors.New(err.Error() + "; save it as UTF-8, or use tokenizer: bytes")
	}
	return errors.New(err.Error() + ", which are those of the training text; remove it, or train with tokenizer: bytes, which takes any text")
}

// StoredTokenizers gives a set that has a run's copies already.
func StoredTokenizers(stored []tokenizer.Named) *Tokenizers { return &Tokenizers{stored: stored} }
