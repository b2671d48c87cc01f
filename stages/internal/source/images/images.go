package images

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// fieldOptions are the options of the source images.
type fieldOptions struct {
	Fields schema.Map[imageField] `spec:"fields,bare,required" doc:"Each field's images. The files of several fields pair by name."`
	source.FileOptions
	source.ImageOptions
}

type imageField struct {
	Path     schema.Path `spec:"path,required" doc:"An image, a multi-page TIFF, a folder or a glob."`
	Channels int         `spec:"channels" min:"1" max:"4" doc:"1 for grey, 2 for grey and alpha, 3 for RGB, 4 for RGBA. The default is the files' own, and a palette's indices."`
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
	each := func(step func(c *column, path string) error) bool {
		for i, f := range o.Fields {
			if err := step(columns[i], string(f.Value.Path)); err != nil {
				env.Faults.Errorf(env.Place.At("fields").At(f.Name), "%v", err)
				ok = false
			}
		}
		return ok
	}
	if !each(func(c *column, path string) (err error) { c.listing, err = listImages(env.Context, path); return err }) {
		return nil
	}
	// The leader is the column whose order the others follow.
	leader := columns[max(slices.IndexFunc(columns, func(c *column) bool { return !c.listing.IsOneFile() }), 0)]
	if !each(func(c *column, _ string) error { return c.pairWith(leader) }) ||
		!each(func(c *column, _ string) error { return c.probe(env.Context, o.SkipsErrors()) }) ||
		!each(func(c *column, _ string) error { return c.checkPages(leader) }) {
		return nil
	}
	s := newImageSource(columns, o.FileOptions)
	for _, f := range o.Fields {
		s.info.Paths = append(s.info.Paths, string(f.Value.Path))
	}
	return s
}

// checkPages makes sure that the column has an image for each of the leader's. Paired stacks must match page for page.
func (c *column) checkPages(leader *column) error {
	if !c.listing.IsOneFile() && !leader.listing.IsOneFile() {
		for i, image := range c.images[:min(len(c.images), len(leader.images))] {
			if file := min(image.file, leader.images[i].file); image.file != leader.images[i].file {
				return fmt.Errorf("%s and %s are partners, but differ in their number of pages", c.listing.Path(file), leader.listing.Path(file))
			}
		}
	}
	if len(c.images) != len(leader.images) {
		return fmt.Errorf("field %q has %d images but %q has %d; each sample needs one of both", c.field.Name, len(c.images), leader.field.Name, len(leader.images))
	}
	return nil
}
