package stages

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/jsonrows"
	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
	"github.com/pipe/pipe/stages/internal/source/arrays"
	"github.com/pipe/pipe/stages/internal/source/images"
	"github.com/pipe/pipe/stages/internal/source/tables"
	"github.com/pipe/pipe/stages/internal/source/volumes"
)

// chooseSource picks the kind of source by the run's own, and by what the first of the files holds.
func (in *Intake) chooseSource(ctx context.Context, inputs []string) (kind string, _ source.Options, err error) {
	asked := source.Inputs{Like: in.like.Value, Fields: in.fields}
	var named bool
	if asked.Paths, named, err = in.sortInputs(inputs); err != nil {
		return "", nil, err
	}
	first := string(asked.Paths[0][0])
	start, isPicture, err := sniff(ctx, first)
	if err != nil {
		return "", nil, err
	}
	isArchive, isArray := bytes.HasPrefix(start, []byte("PK")), bytes.HasPrefix(start, []byte(npy.Magic))
	isVolume := in.like.Kind == "volumes" || len(in.fields[0].Type.Shape) == 4 && !isArray
	var rows source.Options
	if isTable := !isPicture && !isArchive && !isArray; jsonrows.Sniff(start) || isTable && !isVolume {
		rows = tables.ForInputs(asked, start, in.findings.Columns)
	}
	switch {
	case rows != nil && source.IsGzip(start) && storage.IsHeld(first):
		return "", nil, errors.New("a table in a request may not be gzipped")
	case rows != nil:
		return "table", rows, nil
	case len(in.fields) > 1 && !named && !isArchive:
		return "", nil, fmt.Errorf("the model reads the fields %s; give the files of each as FIELD=PATH, or all in a .npz file or as JSON", strings.Join(in.Fields(), " and "))
	case isVolume && !isArchive:
		return "volumes", volumes.ForInputs(asked), nil
	case !isArchive && !isArray && (isPicture || in.like.Kind != "arrays" || storage.IsHeld(first)):
		return "images", images.ForInputs(withSubfolders(ctx, asked)), nil
	case len(asked.Paths[0]) > 1:
		return "", nil, errors.New("give one array at a time, whose first axis is the sample")
	}
	for i, f := range in.fields {
		if isArchive && !strings.Contains(string(asked.Paths[i][0]), "#") {
			asked.Paths[i] = source.Paths{asked.Paths[i][0] + schema.Path("#"+f.Name)}
		}
	}
	return "arrays", arrays.ForInputs(asked), nil
}

// sortInputs gives each field its paths. If none of them names a field, all fields get all.
func (in *Intake) sortInputs(inputs []string) (paths []source.Paths, named bool, _ error) {
	paths = make([]source.Paths, len(in.fields))
	for _, input := range inputs {
		name, path, found := strings.Cut(input, "=")
		if at := sample.Index(in.fields, name); found && at >= 0 {
			paths[at], named = append(paths[at], schema.Path(path)), true
			continue
		}
		for i := range paths {
			paths[i] = append(paths[i], schema.Path(input))
		}
	}
	if at := slices.IndexFunc(paths, func(own source.Paths) bool { return len(own) == 0 }); at >= 0 {
		return nil, false, fmt.Errorf("there is no input for the field %s; add %[1]s=PATH", in.fields[at].Name)
	}
	return paths, named, nil
}

// sniff gives the first bytes of a file, or of the first that a folder or a glob stands for. A folder that holds any picture
// counts as one of pictures.
func sniff(ctx context.Context, location string) (start []byte, isPicture bool, _ error) {
	if file, _, keyed := strings.Cut(location, ".npz#"); keyed {
		location = file + ".npz"
	}
	found, err := storage.Find(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, fmt.Errorf("%s does not exist", location)
	}
	const mostTried = 8
	for i := 0; err == nil && !isPicture && i < min(len(found.Files), mostTried); i++ {
		err = storage.View(ctx, found.Path(i), func(f *io.SectionReader) error {
			_, err := picture.Pages(f)
			if isPicture = !errors.Is(err, picture.ErrNotImage); isPicture || i == 0 {
				start, err = io.ReadAll(io.NewSectionReader(f, 0, 512))
				return err
			}
			return nil
		})
	}
	return start, isPicture, err
}

// withSubfolders has each folder stand for all that is below it, as the folders of image_folder are.
func withSubfolders(ctx context.Context, in source.Inputs) source.Inputs {
	for _, paths := range in.Paths {
		for i, path := range paths {
			if info, err := storage.Stat(ctx, string(path)); err == nil && info.IsDir() {
				paths[i] = schema.Path(storage.Join(string(path), "**/*"))
			}
		}
	}
	return in
}
