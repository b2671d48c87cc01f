package text

import (
	"context"
	"fmt"
	"time"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

type options struct {
	Place     schema.Place
	Path      source.Paths         `spec:"path,required" doc:"A text file in UTF-8, gzipped or not; or a glob or a folder of them. Their tokens are joined. It may also be a list of such paths."`
	Context   int                  `spec:"context,required" min:"1" max:"16777216" doc:"The tokens in a sample."`
	Tokenizer source.TokenizerName `spec:"tokenizer" default:"bytes" doc:"bytes; characters, for those of the training files; a tokenizer.json; or a model's folder or hf:// name."`
	Shift     *int                 `spec:"shift" min:"1" doc:"The tokens from the start of one sample to that of the next. The default is context."`
	Part      [2]float64           `spec:"part" default:"[0, 1]" min:"0" max:"1" doc:"The share of the tokens to keep, from one bound to the other."`
}

func (o *options) Check(faults *schema.Faults) {
	if o.Part[0] >= o.Part[1] {
		faults.Errorf(o.Place.At("part"), "part must start before it ends, as [0, 0.9] and [0.9, 1] do")
	}
}

func (o *options) Open(env source.Env) source.Source {
	paths, ok := env.Locations(env.Place.At("path"), o.Path)
	if !ok {
		return nil
	}
	files, err := findFiles(env.Context, paths)
	if err != nil {
		env.Faults.Errorf(env.Place.At("path"), "%v", err)
		return nil
	}
	named, err := env.Tokenizer(o.Tokenizer, func(set *tokenizer.CharacterSet) error { return collectCharacters(env.Context, files, set) })
	if err != nil {
		env.Faults.Errorf(env.Place.At("tokenizer"), "%v", err)
		return nil
	}
	s := &textSource{context: o.Context, shift: o.Context, part: o.Part, corpus: &corpus{files: files, tokenizer: named.Tokenizer}}
	if o.Shift != nil {
		s.shift = *o.Shift
	}
	if train, ok := env.Train.(*textSource); ok && train.corpus.equal(s.corpus) {
		s.corpus = train.corpus
	} else if err := s.corpus.open(env.Context); err != nil {
		env.Faults.Errorf(env.Place.At("path"), "%v", err)
		return nil
	}

	sampleType := tensor.Type{DType: tensor.Int32, Shape: tensor.Shape{o.Context}}
	s.info = source.Info{Fields: []sample.Field{{Name: "x", Type: sampleType}, {Name: "y", Type: sampleType}}, Len: source.Unknown, Paths: paths}
	tokens := source.Tokens{Named: named, Place: env.Place.At("tokenizer")}
	switch c := s.corpus; {
	case c.tokens != nil:
		if err := s.countSamples(); err != nil {
			env.Faults.Errorf(env.Place.At("context"), "%v", err)
			return nil
		}
		tokens.Greatest, tokens.SeenAll = c.start.greatest(s.first, s.first+int64((s.info.Len-1)*s.shift+s.context+1)), true
	case o.Part[0] == 0:
		tokens.Greatest = c.start.greatest(0, int64(o.Part[1]*float64(c.start.len())))
	}
	s.info.Tokens = map[string]source.Tokens{"x": tokens, "y": tokens}
	return s
}

// textSource cuts a part of a corpus into samples.
type textSource struct {
	info           source.Info
	corpus         *corpus
	context, shift int
	part           [2]float64
	first          int64 // the part's first token
}

func (s *textSource) Info() source.Info { return s.info }

// Prepare tokenizes a large corpus, unless the cache has it.
func (s *textSource) Prepare(ctx context.Context, _ func(context.Context) ([]bool, error)) error {
	if err := s.corpus.prepare(ctx); err != nil {
		return err
	}
	return s.countSamples()
}

func (s *textSource) countSamples() error {
	count := float64(s.corpus.count)
	s.first = int64(s.part[0] * count)
	kept := int64(s.part[1]*count) - s.first
	switch {
	case kept > int64(s.context):
		s.info.Len = int((kept-int64(s.context)-1)/int64(s.shift)) + 1
		return nil
	case kept < s.corpus.count:
		return fmt.Errorf("part keeps %d of the text's %d tokens, but a sample needs %d; lower context, or widen part", kept, s.corpus.count, s.context+1)
	}
	return fmt.Errorf("the text has %d tokens, but a sample needs %d; lower context, or give more text", kept, s.context+1)
}

// Overlap reports whether two sources are parts of one text that have tokens in common.
func Overlap(a, b source.Source) bool {
	x, isText := a.(*textSource)
	y, bothAre := b.(*textSource)
	return isText && bothAre && x.corpus == y.corpus && max(x.part[0], y.part[0]) < min(x.part[1], y.part[1])
}

// SamplesOverlap reports whether a source is a text whose samples share their targets with their neighbours.
func SamplesOverlap(s source.Source) bool {
	text, ok := s.(*textSource)
	return ok && text.shift < text.context
}

func (s *textSource) NewReader(context.Context) (source.Reader, error) {
	width := widthOf(s.corpus.tokenizer)
	return &reader{source: s, run: packed{width: width, data: make([]byte, (s.context+1)*width)}}, nil
}

type reader struct {
	source *textSource
	run    packed // a sample's tokens, and the one after them
}

func (r *reader) Read(at source.Address, into *sample.Sample) error {
	s, start := r.source, time.Now()
	if _, err := s.corpus.tokens.ReadAt(r.run.data, (s.first+int64(at.Index)*int64(s.shift))*int64(r.run.width)); err != nil {
		return fmt.Errorf("reading the cached tokens of %s: %w", s.info.Paths[0], source.ExplainEOF(err))
	}
	into.NoteRead(start, len(r.run.data))
	for later, f := range s.info.Fields {
		if buffer := &into.Fields[later]; !buffer.Unwanted {
			ids := tensor.View[int32](buffer.Make(f.Type).Data)
			for i := range ids {
				ids[i] = r.run.at(int64(i + later))
			}
		}
	}
	return nil
}

func (*reader) Close() error { return nil }
