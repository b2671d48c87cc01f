package images

import (
	"fmt"
	"path"
	"slices"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// folderOptions are the options of the source image_folder.
type folderOptions struct {
	Path     schema.Path `spec:"path,required" doc:"A folder that holds a folder of images for each class."`
	Channels int         `spec:"channels" default:"3" min:"1" max:"4" doc:"1 for grey, 2 for grey and alpha, 3 for RGB, 4 for RGBA."`
	Classes  []string    `spec:"classes" resume:"measured" doc:"The folders' names, in the order of their labels. The default is the training set's, sorted by name."`
	source.FileOptions
	source.ImageOptions
}

func (o *folderOptions) Open(env source.Env) source.Source {
	options, ok := o.DecoderOptions(env)
	if !ok {
		return nil
	}
	images := newColumn("image", options, o.Channels)
	classes, labels, err := o.list(env, &images.listing)
	if err == nil {
		err = images.probe(env.Context, o.SkipsErrors())
	}
	if err != nil {
		env.Faults.Errorf(env.Place.At("path"), "%v", err)
		return nil
	}
	if images.splitChannels != "" {
		env.Faults.NamedWarnf(warning.ChannelPages, env.Place.At("path"), "%s says that its pages are channels, but each is read as a sample; "+
			"save the channels in one page, or use the source images with pages: channels", images.splitChannels)
	}
	env.Place.Record("classes", classes)
	s := newImageSource(env.Context, []*column{images}, o.FileOptions)
	s.labels, s.info.Classes, s.info.Paths = labels, classes, []string{string(o.Path)}
	s.info.Fields = append(s.info.Fields, sample.Field{Name: "label", Type: source.LabelType})
	return s
}

// list finds the images, class by class, and gives the label of each file.
func (o *folderOptions) list(env source.Env, l *storage.Listing) (classes []string, labels []int64, err error) {
	l.Root, l.Pattern = string(o.Path), "*/**"
	strays, folders, err := storage.List(env.Context, l.Root)
	if err != nil {
		return nil, nil, err
	}
	if len(folders) == 0 {
		return nil, nil, fmt.Errorf("%s has no folder for each class; for images without classes, use the source images", l.Root)
	}
	if strays, _ = keepImages(env.Context, l.Root, strays); len(strays) > 0 {
		env.Faults.NamedWarnf(warning.StrayFile, env.Place.At("path"), "%s lies in no class's folder and is left out%s", storage.Join(l.Root, strays[0]), andOthers(len(strays)-1))
	}
	names, folderOf := make([]string, len(folders)), make(map[string]string, len(folders))
	for i, folder := range folders {
		names[i] = asUTF8(folder)
		if other, taken := folderOf[names[i]]; taken {
			return nil, nil, fmt.Errorf("the folders %q and %q in %s would be one class; rename one in UTF-8", other, folder, l.Root)
		}
		folderOf[names[i]] = folder
	}
	if classes, err = o.classes(env, names); err != nil {
		return nil, nil, err
	}
	var passedOver []string
	for label, class := range classes {
		name, found := folderOf[class]
		if !found {
			continue
		}
		folder := storage.Join(l.Root, name)
		files, err := storage.Glob(env.Context, folder, "**")
		if err != nil {
			return nil, nil, err
		}
		files, others := keepImages(env.Context, folder, files)
		if passedOver = append(passedOver, others...); len(files) == 0 {
			env.Faults.NamedWarnf(warning.EmptyClass, env.Place.At("path"), "the class folder %s has no images", folder)
		}
		for _, file := range files {
			l.Files, labels = append(l.Files, path.Join(name, file)), append(labels, int64(label))
		}
	}
	warnOfPassedOver(env, env.Place.At("path"), passedOver)
	if len(l.Files) == 0 {
		return nil, nil, fmt.Errorf("the folders in %s hold no %s images", l.Root, picture.Formats)
	}
	return classes, labels, nil
}

// classes gives the names that labels stand for. They are the training set's, so that a class keeps its number
// in a dataset that lacks some.
func (o *folderOptions) classes(env source.Env, folders []string) ([]string, error) {
	classes, owner := o.Classes, "classes"
	switch {
	case classes == nil && env.Classes == nil:
		return folders, nil
	case classes == nil:
		classes, owner = env.Classes, "the training set's classes"
	case env.Classes != nil && !slices.Equal(classes, env.Classes):
		env.Faults.NamedWarnf(warning.ClassesDiffer, env.Place.At("classes"), "these classes differ from the training set's, so labels will mean other things")
	}
	listed := make(map[string]bool, len(classes))
	for _, class := range classes {
		if listed[class] {
			return nil, fmt.Errorf("%s lists %q twice", owner, class)
		}
		listed[class] = true
	}
	for _, folder := range folders {
		if !listed[folder] {
			return nil, fmt.Errorf("the folder %q in %s is not among %s%s", folder, o.Path, owner, schema.Suggest(folder, classes))
		}
	}
	return classes, nil
}

// andOthers ends a message that names the first of several files.
func andOthers(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" (as are %d more)", n)
}
