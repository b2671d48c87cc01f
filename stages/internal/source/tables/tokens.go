package tables

import (
	"context"
	"errors"

	"github.com/pipe/pipe/internal/format/table"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// tokenizing is how a field turns the text of a cell into ids.
type tokenizing struct {
	name      source.TokenizerName
	maxLength int // 0 leaves it to the tokenizer
	found     source.Tokens
}

// configureTokens applies the options tokenizer and max_length.
func (c columnField) configureTokens(f *tableField) error {
	switch {
	case c.Tokenizer == nil && c.MaxLength != nil:
		return errors.New("max_length counts tokens; add a tokenizer")
	case c.Tokenizer == nil:
		return nil
	case c.Decode != "" || c.Split != nil || c.Classes != nil || c.Missing != nil && c.Missing.Word != "skip":
		return errors.New("tokenizer takes no decode, split, classes or one_hot, and no missing but skip")
	case c.DType != nil && *c.DType != tensor.Int32:
		return errors.New("tokens are int32; remove dtype, and add a cast if you need one")
	}
	f.decode, f.tokens = asTokens, &tokenizing{name: *c.Tokenizer}
	f.output.Type = tensor.Type{DType: tensor.Int32, Shape: tensor.Shape{tensor.Unknown}}
	if c.MaxLength != nil {
		f.tokens.maxLength = *c.MaxLength
	}
	return nil
}

// openTokenizers reports the fault of each field. probed is the number of records that will be looked at before the run.
func (s *tableSource) openTokenizers(env source.Env, probed int) (ok bool) {
	ok = true
	for _, f := range s.fields {
		t, at := f.tokens, f.place.At("tokenizer")
		if t == nil {
			continue
		}
		named, err := env.Tokenizer(t.name, func(set *tokenizer.CharacterSet) error { return s.collectCharacters(env.Context, set) })
		switch {
		case err != nil:
			env.Faults.Errorf(at, "%v", err)
			ok = false
		case t.maxLength > 0 && t.maxLength <= named.Specials():
			env.Faults.Errorf(f.place.At("max_length"), "max_length leaves no room for text, as the tokenizer adds %d special tokens; raise it", named.Specials())
			ok = false
		case named.OwnPadding() != "":
			env.Faults.NamedWarnf(warning.NoEffect, at, "the tokenizer's file asks for padding %s, which has no effect; "+
				"the stage batch pads, at the end, as in batch: {size: 32, pad: {%s: 0}, lengths: [64, 128]}", named.OwnPadding(), f.output.Name)
		}
		t.found = source.Tokens{Named: named, Place: at, SeenAll: probed == s.info.Len}
	}
	return ok
}

// collectCharacters reads all the rows, for every field that uses characters. Reading the samples reports their faults.
func (s *tableSource) collectCharacters(ctx context.Context, set *tokenizer.CharacterSet) error {
	return s.eachMarkedRow(ctx, nil, func(row *table.Row) error {
		for _, f := range s.fields {
			if f.tokens != nil && f.tokens.name.IsCharacters() {
				for _, cell := range f.cells(row)[0] {
					_ = set.Add(cell.String())
				}
			}
		}
		return nil
	})
}

// encode gives the ids of a cell, which are valid until memory is used again.
func (t *tokenizing) encode(cell table.Cell, memory *fieldMemory) (_ []int32, err error) {
	memory.ids, err = t.found.EncodeSequence(memory.ids[:0], cell.String(), t.maxLength)
	if fault, ok := errors.AsType[*tokenizer.TextError](err); ok {
		return nil, source.ExplainText(fault)
	}
	return memory.ids, err
}

func (f *tableField) readTokens(cell table.Cell, memory *fieldMemory, into *sample.Buffer) error {
	ids, err := f.tokens.encode(cell, memory)
	if err == nil {
		t, _ := f.typeFor(len(ids), memory)
		copy(into.Make(t).Data, tensor.Bytes(ids))
	}
	return err
}

// observeTokens notes the greatest id, by which an embedding that is too small is found before the run.
func (p *fieldProbe) observeTokens(cell table.Cell) error {
	t := p.field.tokens
	ids, err := t.encode(cell, p.memory)
	for _, id := range ids {
		t.found.Greatest = max(t.found.Greatest, id)
	}
	return err
}
