package images

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// folderOptions are the options of the source image_folder.
type folderOptions struct {
	Path     source.Paths `spec:"path,required" doc:"A folder that holds a folder of images for each class. It may also be a list of such paths."`
	Channels int          `spec:"channels" default:"3" min:"1" max:"4" doc:"1 for grey, 2 for grey and alpha, 3 for RGB, 4 for RGBA."`
	Classes  []string     `spec:"classes" resume:"measured" doc:"The folders' names, in the order of their labels. The default is the training set's, sorted by name."`
	source.FileOptions
	source.ImageOptions
}

func (o *folderOptions) Open(env source.Env) source.Source {
	options, ok := o.DecoderOptions(env)
	paths, listed := env.Locations(env.Place.At("path"), o.Path)
	if !ok || !listed {
		return nil
	}
	images := newColumn("image", options, o.Channels)
	classes, labels, err := o.list(env, paths, images)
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
	s.labels, s.info.Classes, s.info.Paths = labels, classes, paths
	s.info.Fields = append(s.info.Fields, sample.Field{Name: "label", Type: source.LabelType})
	return s
}

// list finds the images, folder by folder and class by class, and gives the label of each file.
func (o *folderOptions) list(env source.Env, paths []string, images *column) (classes []string, labels []int64, err error) {
	folders, names := make([]map[string]string, len(paths)), []string(nil)
	for i, root := range paths {
		if folders[i], err = classFolders(env, root); err != nil {
			return nil, nil, err
		}
		names = slices.AppendSeq(names, maps.Values(folders[i]))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	for i, name := range names {
		names[i] = source.AsUTF8(name)
	}
	if classes, err = o.classes(env, names, strings.Join(paths, " or ")); err != nil {
		return nil, nil, err
	}
	lists := make([]storage.Listing, len(paths))
	for i, root := range paths {
		lists[i] = storage.Listing{Root: root, Pattern: "*/**"}
		if labels, err = listClasses(env, &lists[i], folders[i], classes, labels); err != nil {
			return nil, nil, err
		}
	}
	images.files.SetLists(lists)
	return classes, labels, nil
}

// classFolders gives the folders in root, by the names of their classes.
func classFolders(env source.Env, root string) (map[string]string, error) {
	strays, folders, err := storage.List(env.Context, root)
	if err != nil {
		return nil, err
	}
	if len(folders) == 0 {
		return nil, fmt.Errorf("%s has no folder for each class; for images without classes, use the source images", root)
	}
	if strays, _ = keepImages(env.Context, root, strays); len(strays) > 0 {
		env.Faults.NamedWarnf(warning.StrayFile, env.Place.At("path"), "%s lies in no class's folder and is left out%s", storage.Join(root, strays[0]), source.AndOthers(len(strays)-1))
	}
	folderOf := make(map[string]string, len(folders))
	for _, folder := range folders {
		if other, taken := folderOf[source.AsUTF8(folder)]; taken {
			return nil, fmt.Errorf("the folders %q and %q in %s would be one class; rename one in UTF-8", other, folder, root)
		}
		folderOf[source.AsUTF8(folder)] = folder
	}
	pathOf := func(i int) string { return storage.Join(root, folders[i]) }
	storage.Warm(len(folders), pathOf, func(i int) error {
		_, err := storage.Glob(env.Context, pathOf(i), "**")
		return err
	})
	return folderOf, nil
}

// listClasses fills a listing with the images of each class, and appends their labels.
func listClasses(env source.Env, l *storage.Listing, folderOf map[string]string, classes []string, labels []int64) ([]int64, error) {
	var passedOver []string
	for label, class := range classes {
		name, found := folderOf[class]
		if !found {
			continue
		}
		folder := storage.Join(l.Root, name)
		files, err := storage.Glob(env.Context, folder, "**")
		if err != nil {
			return nil, err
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
		return nil, fmt.Errorf("the folders in %s hold no %s images", l.Root, picture.Formats)
	}
	return labels, nil
}

// classes gives the names that labels stand for. They are the training set's, so that a class keeps its number
// in a dataset that lacks some.
func (o *folderOptions) classes(env source.Env, folders []string, root string) ([]string, error) {
	classes, owner := o.Classes, "classes"
	switch {
	case classes == nil && env.Classes == nil:
		return folders, nil
	case classes == nil && env.Training:
		classes, owner = env.Classes, "the first part's classes, to which its option classes can add"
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
			return nil, fmt.Errorf("the folder %q in %s is not among %s%s", folder, root, owner, schema.Suggest(folder, classes))
		}
	}
	return classes, nil
}

// andOthers ends a message that names the first of several files.
