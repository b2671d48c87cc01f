package source

import (
	"slices"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/schema"
)

// Paths is the option path of a source: a file, a folder or a glob, or a list of them.
type Paths = schema.List[schema.Path]

// Locations gives the paths as text. It reports an empty list, and one that has a path twice.
func (env Env) Locations(at schema.Place, paths Paths) (locations []string, ok bool) {
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			env.Faults.Errorf(at.Item(i), "path lists %s twice; to read it twice, use concat", path)
			return nil, false
		}
		locations = append(locations, string(path))
	}
	if len(paths) == 0 {
		env.Faults.Errorf(at, "path is an empty list; name at least one file")
	}
	return locations, len(paths) > 0
}

// FileOptions are the options of every source that reads files. Embed them after the source's own.
type FileOptions struct {
	OnError string `spec:"on_error" default:"fail" enum:"fail,skip" doc:"Whether a sample that cannot be read ends the run, or is counted and left out."`
}

// SkipsErrors is the value for Info.SkipErrors.
func (o FileOptions) SkipsErrors() bool { return o.OnError == "skip" }

// ImageOptions are the options of every source that decodes images. Embed them after the source's own.
type ImageOptions struct {
	Decoder string `spec:"decoder" default:"auto" enum:"auto,go,turbo" doc:"The JPEG decoder. auto uses libturbojpeg if it is installed, and otherwise Go's slower one. Their pixels differ slightly."`
	EXIF    bool   `spec:"exif" default:"true" doc:"Whether to rotate and flip an image as its EXIF orientation says."`
}

// DecoderOptions returns the options of a decoder that keeps each file's own channels.
// It reports a JPEG decoder that is not installed, and then returns false.
func (o ImageOptions) DecoderOptions(env Env) (options picture.Options, ok bool) {
	decoder, err := jpeg.Choose(o.Decoder)
	if err != nil {
		env.Faults.Errorf(env.Place.At("decoder"), "%v", err)
	}
	return picture.Options{EXIF: o.EXIF, JPEG: decoder}, err == nil
}
