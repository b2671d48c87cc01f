package images

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// warnOfOptions warns where a field's options and the headers of its files disagree.
func (c *column) warnOfOptions(env source.Env, f imageField, at schema.Place) {
	if c.splitChannels != "" && f.Pages == "" {
		env.Faults.NamedWarnf(warning.ChannelPages, at, "%s says that its pages are channels, but each is read as a sample; "+
			"write %s: {path: …, pages: channels}, or pages: samples if that is meant", c.splitChannels, c.field.Name)
	}
	if c.joinsPages && !c.hasStacks {
		env.Faults.NamedWarnf(warning.NoEffect, at.At("pages"), "pages has no effect, since the files of field %q have one page each; remove it", c.field.Name)
	}
	declares := slices.ContainsFunc(c.probed, func(p probedImage) bool { return p.header.NoData != nil })
	if f.Missing != nil && env.Training && !declares && !c.field.Type.DType.IsFloat() {
		env.Faults.NamedWarnf(warning.NoEffect, at.At("missing"), "missing has no effect, since the files of field %q declare no value for pixels without data; "+
			"remove it, and replace such pixels with the op expr", c.field.Name)
	}
	if i := slices.IndexFunc(c.probed, func(p probedImage) bool { return p.header.HasColorPalette() }); i >= 0 && c.field.Name == "image" && c.options.Channels == 0 {
		env.Faults.NamedWarnf(warning.PaletteImages, at, "%s has a palette, so it is read as indices and not as colours; write image: {path: …, channels: 3}",
			c.describe(c.probed[i].image))
	}
}

// view is an image as it has been turned upright.
type view struct {
	turn  raster.Orientation // what its EXIF asks for, whether or not that was applied
	shape tensor.Shape
}

// alignment is what can be told of two partners.
type alignment int

const (
	turnedAlike alignment = iota
	fits                  // EXIF turns one, and its shape then matches the other's
	parted                // one is upright and the other on its side
	unclear               // EXIF turns one in a way that its shape does not show
)

func align(a, b view) alignment {
	if a.turn == b.turn || a.turn.Upright() && b.turn.Upright() {
		return turnedAlike
	}
	switch slant := (a.shape[0] - a.shape[1]) * (b.shape[0] - b.shape[1]); {
	case a.turn.Transposes() == b.turn.Transposes() || slant == 0:
		return unclear
	case slant < 0:
		return parted
	}
	return fits
}

// describeTurn says that EXIF turns only one of two partners, and what to do.
func describeTurn(a alignment, turned, other string, applied bool) string {
	switch {
	case a == unclear:
		return fmt.Sprintf("EXIF's orientation turns or mirrors %s but not its partner %s, so they may not line up; "+
			"look at them with pipe peek, and write exif: true or exif: false", turned, other)
	case applied:
		return fmt.Sprintf("EXIF's orientation turns %s but not its partner %s, so they no longer line up; set exif: false", turned, other)
	}
	return fmt.Sprintf("%s lines up with its partner %s only once it is turned as its EXIF orientation says; set exif: true", turned, other)
}

// warnOfTurns warns if EXIF parts one of the probed images from its partner in another column, and reports whether it did.
// Where the shapes cannot tell, it is content if other pairs fit or the spec has made its choice.
func warnOfTurns(env source.Env, a, b *column) bool {
	found, partners := map[alignment]string{}, map[int]probedImage{}
	for _, q := range b.probed {
		partners[q.index] = q
	}
	for _, p := range slices.Backward(a.probed) {
		if q, ok := partners[p.index]; ok {
			if verdict := align(view{p.header.Orientation, p.typ.Shape}, view{q.header.Orientation, q.typ.Shape}); verdict != turnedAlike {
				found[verdict] = describePair(verdict, a, b, p.index, p.header.Orientation)
			}
		}
	}
	message := found[parted]
	if message == "" && found[fits] == "" && !env.Place.Has("exif") {
		message = found[unclear]
	}
	if message != "" {
		env.Faults.NamedWarnf(warning.TurnedImage, env.Place.At("exif"), "%s", message)
	}
	return message != ""
}

// describePair is describeTurn for one sample's images in two columns, of which the first has this orientation.
func describePair(verdict alignment, a, b *column, index int, turn raster.Orientation) string {
	if turn.Upright() {
		a, b = b, a
	}
	return describeTurn(verdict, a.describe(a.images[index]), b.describe(b.images[index]), a.options.EXIF)
}

// maxGapSearch is how many values findGaps decodes at most, so that validate stays quick.
const maxGapSearch = 1 << 21

// findGaps looks for a probed image that has pixels without data. If there are too many to look through, it settles for
// one that declares a value for them.
func (c *column) findGaps(ctx context.Context) (gaps sample.Gaps) {
	decoder, left := picture.NewDecoder(picture.Options{}), maxGapSearch
	var memory raster.Buffer
	for _, p := range c.probed {
		if p.header.NoData == nil || c.options.Missing != nil {
			continue
		}
		gaps = sample.Gaps{File: c.describe(p.image), Marker: *p.header.NoData}
		if left -= p.header.Shape.Size(); left < 0 {
			return gaps
		}
		var pixels tensor.Tensor
		_ = source.WithImageFile(ctx, c.files.Listing.Path(p.image.file), func(f raster.File) (err error) { // Reading the sample reports it.
			pixels, err = decoder.Decode(f, p.image.page, memory.Make)
			return err
		})
		if pixels.Data != nil {
			for range raster.Gaps(pixels, gaps.Marker) {
				return gaps
			}
		}
	}
	return sample.Gaps{}
}
