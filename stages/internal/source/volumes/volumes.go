// Package volumes is the source of 3-D scans and microscope stacks, with a file for each field of each sample. It does
// what MONAI's LoadImage, Orientation and Spacing do.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/regrid"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Kinds lists the sources that this package provides.
func Kinds() []schema.Kind[source.Options] {
	return []schema.Kind[source.Options]{{
		Name: "volumes", Doc: "Reads NIfTI files, TIFF stacks or .npy files as [depth, height, width, channels], a file for each sample.",
		New: func() source.Options { return new(options) },
	}}
}

type options struct {
	Fields  schema.Map[source.Paths] `spec:"fields,bare,required" doc:"Each field's file, folder or glob, or a list of them. The files of several fields pair by name."`
	Spacing schema.List[float64]     `spec:"spacing" above:"0" doc:"Resamples NIfTI files to voxels of this size in mm, as [z, y, x] or one number: linearly, or by nearest neighbour for mask and label."`
	source.FileOptions
}

// ForInputs reads new volumes, at the spacing of the training samples.
func ForInputs(in source.Inputs) source.Options {
	o := &options{Fields: source.Entries(in, func(_ sample.Field, paths source.Paths) source.Paths { return paths })}
	if like, ok := in.Like.(*options); ok {
		o.Spacing = like.Spacing
	}
	return o
}

func (o *options) Open(env source.Env) source.Source {
	s := &volumeSource{spacing: perAxis(o.Spacing), info: source.Info{SkipErrors: o.SkipsErrors()}}
	switch {
	case len(o.Fields) == 0:
		env.Faults.Errorf(env.Place, "volumes needs a field, such as {image: scans}")
		return nil
	case len(s.spacing) != 3 && env.Place.Has("spacing"):
		env.Faults.Errorf(env.Place.At("spacing"), "spacing needs three numbers, as [z, y, x], or one for all")
		return nil
	}
	for _, f := range o.Fields {
		paths, ok := env.Locations(env.Place.At("fields").At(f.Name), f.Value)
		if !ok {
			return nil
		}
		s.columns, s.info.Paths = append(s.columns, &column{files: source.FieldFiles{Field: f.Name}, paths: paths}), append(s.info.Paths, paths...)
	}
	checkGrids := func(_ context.Context, c *column) error { return s.checkGrids(env, c) }
	for _, step := range []func(context.Context, *column) error{list, s.pair, s.readHeaders, checkGrids, s.chooseType} {
		ok := true
		for _, c := range s.columns {
			if err := step(env.Context, c); err != nil {
				env.Faults.Errorf(env.Place.At("fields").At(c.files.Field), "%v", err)
				ok = false
			}
		}
		if !ok {
			return nil
		}
	}
	s.info.Len = len(s.columns[0].headers)
	return s
}

func perAxis(written []float64) []float64 {
	if len(written) == 1 {
		return slices.Repeat(written, 3)
	}
	return written
}

// column is one field's volumes.
type column struct {
	paths   []string
	files   source.FieldFiles
	headers []header // one for each sample
}

func (c *column) holdsClasses() bool { return sample.HoldsClasses(c.files.Field) }

func list(ctx context.Context, c *column) error {
	var lists []storage.Listing
	for _, path := range c.paths {
		l, err := storage.Find(ctx, path)
		if err != nil {
			return err
		}
		if !l.IsOneFile() {
			l.Files = slices.DeleteFunc(l.Files, func(name string) bool { return !isVolume(name) })
		}
		if len(l.Files) == 0 {
			return fmt.Errorf("%s gives no .nii, .nii.gz, .tif or .npy files", path)
		}
		lists = append(lists, l)
	}
	c.files.SetLists(lists)
	return nil
}

func (s *volumeSource) pair(_ context.Context, c *column) error {
	leader := &s.columns[0].files
	if err := c.files.PairWith(leader); err != nil {
		return err
	}
	if own, theirs := len(c.files.Listing.Files), len(leader.Listing.Files); own != theirs {
		return fmt.Errorf("field %q has %d volumes but %q has %d; each sample needs one of both", c.files.Field, own, leader.Field, theirs)
	}
	return nil
}

// readHeaders reads those of all files, since any one of them may change the field's type. With on_error: skip, a file
// that cannot be read is not an error here: the run counts it later.
func (s *volumeSource) readHeaders(ctx context.Context, c *column) error {
	c.headers = make([]header, len(c.files.Listing.Files))
	return storage.Overlap(len(c.headers), func(i int) error {
		h, path := &c.headers[i], c.files.Listing.Path(i)
		err := source.WithImageFile(ctx, path, func(f raster.File) (err error) {
			*h, err = newDecoder().read(f, nil)
			return err
		})
		if err == nil {
			err = s.checkSpacing(h)
		}
		if err != nil {
			h.err = fmt.Errorf("%s: %w", path, err)
		}
		if storage.IsMachineError(err) || !s.info.SkipErrors {
			return h.err
		}
		return nil
	})
}

func (s *volumeSource) checkSpacing(h *header) error {
	if s.spacing != nil && !h.inSpace {
		return errors.New("only a NIfTI file says how large its voxels are, so spacing cannot resample this one; use the op resize")
	}
	return nil
}

// gridTolerance is how far apart partners may put a voxel, as a share of its shortest side. Headers are rounded by far less.
const gridTolerance = 0.1

// leader is the column that the others' grids should match: image, or else the first that holds no classes.
func (s *volumeSource) leader() *column {
	at := slices.IndexFunc(s.columns, func(c *column) bool { return c.files.Field == "image" })
	if at < 0 {
		at = slices.IndexFunc(s.columns, func(c *column) bool { return !c.holdsClasses() })
	}
	return s.columns[max(at, 0)]
}

// checkGrids refuses a mask that does not lie on its image. Another field may be meant to have a grid of its own.
func (s *volumeSource) checkGrids(env source.Env, c *column) error {
	for i := range c.headers {
		h := &c.headers[i]
		if h.err != nil {
			continue
		}
		switch err := s.compareGrids(c, i); {
		case err == nil:
		case !c.holdsClasses():
			env.Faults.NamedWarnf(warning.GridsDiffer, env.Place.At("fields").At(c.files.Field), "%s: %v", c.files.Listing.Path(i), err)
			return nil
		default:
			if h.err = fmt.Errorf("%s: %w", c.files.Listing.Path(i), err); !s.info.SkipErrors {
				return h.err
			}
		}
	}
	if !slices.ContainsFunc(c.headers, func(h header) bool { return h.err == nil }) {
		return c.headers[0].err
	}
	return nil
}

func (s *volumeSource) compareGrids(c *column, i int) error {
	const fix = "resample one onto the other's grid"
	leader := s.leader()
	own, theirs, partner := &c.headers[i], &leader.headers[i], leader.files.Listing.Path(i)
	if c == leader || theirs.err != nil {
		return nil //nolint:nilerr // The leader's own check reports it.
	}
	if own.grid.Size() != theirs.grid.Size() {
		return fmt.Errorf("its grid is %v, but that of its partner %s is %v; %s", own.stored.Shape[:3], partner, theirs.stored.Shape[:3], fix)
	}
	spacing := theirs.grid.Spacing()
	if apart := own.grid.Distance(&theirs.grid); own.inSpace && theirs.inSpace && apart > gridTolerance*slices.Min(spacing[:]) {
		return fmt.Errorf("its affine puts its grid up to %.3g mm from that of its partner %s; %s, or copy the header if only that is wrong", apart, partner, fix)
	}
	return nil
}

// Placement takes the spacing of a grid that matches the leader's from that, so that rounding cannot part a mask from its image.
func (s *volumeSource) Placement(index, field int) regrid.Placement {
	c := s.columns[field]
	p := regrid.Place(c.headers[index].grid)
	if s.spacing == nil {
		return p
	}
	if leader := s.leader(); leader.headers[index].err == nil && s.compareGrids(c, index) == nil {
		c = leader
	}
	size := p.Size
	for axis, own := range c.headers[index].grid.Spacing() {
		size[axis] = int(min(max(math.Round(float64(size[axis])*own/s.spacing[axis]), 1), math.MaxInt32))
	}
	p.Resize(size)
	return p
}

// chooseType adds a column's field. Its size is known only if all volumes agree.
func (s *volumeSource) chooseType(_ context.Context, c *column) error {
	var t tensor.Type
	mixed, first := false, ""
	for i := range c.headers {
		h, path := &c.headers[i], c.files.Listing.Path(i)
		if h.err != nil {
			continue
		}
		size := s.Placement(i, slices.Index(s.columns, c)).Size
		own := tensor.Type{DType: h.stored.DType, Shape: append(size[:], h.stored.Shape.Last())}
		if first == "" {
			t, first = own, path
		}
		if own.Shape.Last() != t.Shape.Last() {
			h.err = fmt.Errorf("%s has %d channels, but %s has %d; give all files the same, or set on_error: skip", path, own.Shape.Last(), first, t.Shape.Last())
		} else if err := source.CheckSampleSize(own); err != nil {
			h.err = fmt.Errorf("%s: at that spacing, %w; choose larger voxels", path, err)
		} else if mixed = mixed || own.DType != t.DType; !own.Shape.Equal(t.Shape) {
			t.Shape = tensor.Shape{tensor.Unknown, tensor.Unknown, tensor.Unknown, t.Shape.Last()}
		}
		if h.err != nil && !s.info.SkipErrors {
			return h.err
		}
	}
	if classes := c.holdsClasses(); mixed && classes {
		t.DType = tensor.Int32
	} else if mixed || s.spacing != nil && !classes {
		t.DType = tensor.Float32
	}
	s.info.Fields, s.info.Remote = append(s.info.Fields, sample.Field{Name: c.files.Field, Type: t}), s.info.Remote || c.files.IsRemote()
	return nil
}
