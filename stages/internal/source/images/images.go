package images

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// fieldOptions are the options of the source images.
type fieldOptions struct {
	Fields schema.Map[imageField] `spec:"fields,bare,required" doc:"Each field's images. The files of several fields pair by name."`
	source.FileOptions
	source.ImageOptions
}

type imageField struct {
	Path     source.Paths `spec:"path,required" doc:"An image, a multi-page TIFF, a folder or a glob. It may also be a list of such paths."`
	Channels int          `spec:"channels" min:"1" max:"4" doc:"1 for grey, 2 for grey and alpha, 3 for RGB, 4 for RGBA. The default is the files' own, and a palette's indices."`
	Colors   [][]int      `spec:"colors" doc:"For masks in colour: each class's red, green and blue, in order. Pixels become class numbers, and any other colour is an error."`
	Missing  *float64     `spec:"missing" doc:"The value for pixels that are NaN, or that a TIFF marks as having no data."`
	Pages    string       `spec:"pages" enum:"samples,channels" doc:"Whether a TIFF's pages are samples, which is the default, or the channels of a sample."`
}

// configure gives a column the field's own options.
func (f imageField) configure(c *column) (err error) {
	c.joinsPages, c.options.Missing = f.Pages == "channels", f.Missing
	switch {
	case c.joinsPages && f.Channels != 0:
		return errors.New("pages: channels gives as many channels as there are pages; remove channels")
	case f.Colors == nil:
		return nil
	case c.joinsPages || f.Missing != nil || f.Channels != 0 && f.Channels != 3:
		return errors.New("colors reads each image as RGB and gives one channel of class numbers; remove channels, missing and pages: channels")
	}
	c.options.Channels = 3
	c.colours, err = newColourTable(f.Colors)
	return err
}

// checkMissing refuses a value for missing pixels that the images' type cannot store.
func (c *column) checkMissing() error {
	if missing, dtype := c.options.Missing, c.field.Type.DType; missing != nil && !sample.Holds(dtype, *missing) {
		return fmt.Errorf("the images of field %q hold %v, so missing cannot be %v; choose a value of that type", c.field.Name, dtype, *missing)
	}
	return nil
}

func (o *fieldOptions) Open(env source.Env) source.Source {
	if len(o.Fields) == 0 {
		env.Faults.Errorf(env.Place, "images needs a field, such as {image: photos}")
		return nil
	}
	options, ok := o.DecoderOptions(env)
	var columns []*column
	for _, f := range o.Fields {
		columns = append(columns, newColumn(f.Name, options, f.Value.Channels))
	}
	// Each step goes through all the fields, so that all their faults are reported at once.
	each := func(step func(c *column, f imageField) error) bool {
		for i, f := range o.Fields {
			if err := step(columns[i], f.Value); err != nil {
				env.Faults.Errorf(env.Place.At("fields").At(f.Name), "%v", err)
				ok = false
			}
		}
		return ok
	}
	each(func(c *column, f imageField) error { return f.configure(c) })
	if !each(func(c *column, f imageField) error {
		at := env.Place.At("fields").At(c.field.Name)
		paths, listed := env.Locations(at.At("path"), f.Path)
		if !listed {
			ok = false
			return nil
		}
		return c.list(env, at, paths)
	}) {
		return nil
	}
	// The leader is the column whose order the others follow.
	leader := columns[max(slices.IndexFunc(columns, func(c *column) bool { return !c.files.Listing.IsOneFile() }), 0)]
	if !each(func(c *column, _ imageField) error { return c.files.PairWith(&leader.files) }) ||
		!each(func(c *column, _ imageField) error { return c.probe(env.Context, o.SkipsErrors()) }) ||
		!each(func(c *column, _ imageField) error { return cmp.Or(c.checkPages(leader), c.checkMissing()) }) {
		return nil
	}
	return o.newSource(env, columns)
}

// newSource makes the source of columns that have been probed, and gives the warnings that their headers call for.
func (o *fieldOptions) newSource(env source.Env, columns []*column) *imageSource {
	s := newImageSource(env.Context, columns, o.FileOptions)
	s.checksTurns = true
	for i, f := range o.Fields {
		for _, path := range f.Value.Path {
			s.info.Paths = append(s.info.Paths, string(path))
		}
		columns[i].warnOfOptions(env, f.Value, env.Place.At("fields").At(f.Name))
		if i > 0 && warnOfTurns(env, columns[0], columns[i]) {
			s.checksTurns = false
		}
	}
	return s
}

// checkPages makes sure that the column has an image for each of the leader's. Paired stacks must match page for page.
func (c *column) checkPages(leader *column) error {
	var hint string
	if stack := cmp.Or(c.splitChannels, leader.splitChannels); stack != "" {
		hint = fmt.Sprintf("; %s says that its pages are channels, so give its field pages: channels", stack)
	}
	if !c.files.Listing.IsOneFile() && !leader.files.Listing.IsOneFile() {
		for i, image := range c.images[:min(len(c.images), len(leader.images))] {
			if file := min(image.file, leader.images[i].file); image.file != leader.images[i].file {
				return fmt.Errorf("%s and %s are partners, but differ in their number of pages%s", c.files.Listing.Path(file), leader.files.Listing.Path(file), hint)
			}
		}
	}
	if len(c.images) != len(leader.images) {
		return fmt.Errorf("field %q has %d images but %q has %d; each sample needs one of both%s", c.field.Name, len(c.images), leader.field.Name, len(leader.images), hint)
	}
	return nil
}
