package source

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/format/jpeg"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/schema"
)

// ImageOptions are shared by the sources that decode images. Embed them last.
type ImageOptions struct {
	Decoder string `spec:"decoder" default:"auto" enum:"auto,go,turbo" doc:"What decodes JPEG: libturbojpeg, Go's slower decoder, or the first where it is installed. Their pixels differ a little."`
	EXIF    bool   `spec:"exif" default:"true" doc:"Whether an image is turned and mirrored as its file says."`
}

// picture gives the options of a decoder that keeps each file's channels.
func (o ImageOptions) picture(env Env) (options picture.Options, ok bool) {
	decoder, err := jpeg.Choose(o.Decoder)
	if err != nil {
		env.Faults.Errorf(env.Place.At("decoder"), "%v", err)
	}
	return picture.Options{EXIF: o.EXIF, JPEG: decoder}, err == nil
}

type images struct {
	Fields schema.Map[imageField] `spec:"fields,bare,required" doc:"Each field's images. The files of several fields pair by name."`
	FileOptions
	ImageOptions
}

type imageField struct {
	Path     schema.Path `spec:"path,required" doc:"An image, a multi-page TIFF, a folder or a glob."`
	Channels int         `spec:"channels" min:"1" max:"4" doc:"1 for grey, 2 for grey and alpha, 3 for RGB, 4 for RGBA. The default is the files' own, and a palette's indices."`
}

func (o *images) Open(env Env) Source {
	if len(o.Fields) == 0 {
		env.Faults.Errorf(env.Place, "images needs a field, such as {image: photos}")
		return nil
	}
	options, ok := o.picture(env)
	var columns []*imageColumn
	for _, f := range o.Fields {
		columns = append(columns, newImageColumn(f.Name, options, f.Value.Channels))
	}
	// Each step goes through all the fields, so that all their faults are reported at once.
	each := func(step func(c *imageColumn, path string) error) bool {
		for i, f := range o.Fields {
			if err := step(columns[i], string(f.Value.Path)); err != nil {
				env.Faults.Errorf(env.Place.At("fields").At(f.Name), "%v", err)
				ok = false
			}
		}
		return ok
	}
	if !each(func(c *imageColumn, path string) (err error) { c.listing, err = listImages(path); return err }) {
		return nil
	}
	leader := columns[max(slices.IndexFunc(columns, func(c *imageColumn) bool { return !c.named }), 0)]
	if !each(func(c *imageColumn, _ string) error { return c.pairWith(leader) }) ||
		!each(func(c *imageColumn, _ string) error { return c.probe(o.skips()) }) ||
		!each(func(c *imageColumn, _ string) error { return c.checkPages(leader) }) {
		return nil
	}
	s := newImageSource(columns, o.FileOptions)
	for _, f := range o.Fields {
		s.info.Paths = append(s.info.Paths, string(f.Value.Path))
	}
	return s
}

// checkPages makes sure that the column has an image for each of the leader's. Paired stacks must match page for page.
func (c *imageColumn) checkPages(leader *imageColumn) error {
	if !c.named && !leader.named {
		for i, image := range c.images[:min(len(c.images), len(leader.images))] {
			if file := min(image.file, leader.images[i].file); image.file != leader.images[i].file {
				return fmt.Errorf("%s and %s are partners, but differ in their number of pages", c.path(file), leader.path(file))
			}
		}
	}
	if len(c.images) != len(leader.images) {
		return fmt.Errorf("field %q has %d images but %q has %d; each sample needs one of both", c.Name, len(c.images), leader.Name, len(leader.images))
	}
	return nil
}
