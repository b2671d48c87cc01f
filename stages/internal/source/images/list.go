package images

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// list finds the images of each of a field's paths.
func (c *column) list(env source.Env, at schema.Place, paths []string) (err error) {
	storage.Warm(len(paths), func(i int) string { return paths[i] }, func(i int) error {
		_, err := storage.Stat(env.Context, paths[i])
		return err
	})
	lists := make([]storage.Listing, len(paths))
	for i, path := range paths {
		if lists[i], err = listImages(env, at, path); err != nil {
			return err
		}
	}
	c.files.SetLists(lists)
	return nil
}

// listImages lists the images that a file, a folder or a glob stands for, in natural order.
func listImages(env source.Env, at schema.Place, location string) (storage.Listing, error) {
	ctx := env.Context
	l, err := storage.Find(ctx, location)
	if err != nil || l.IsOneFile() {
		return l, err
	}
	var passedOver []string
	l.Files, passedOver = keepImages(ctx, l.Root, l.Files)
	if warnOfPassedOver(env, at, passedOver); len(l.Files) > 0 {
		return l, nil
	}
	if slices.ContainsFunc(passedOver, func(path string) bool { return strings.Contains(strings.ToLower(storage.Base(path)), ".nii") }) {
		return l, fmt.Errorf("%s gives no %s images; for NIfTI files, use the source volumes", location, picture.Formats)
	}
	if _, folders, _ := storage.List(ctx, l.Root); len(folders) > 0 && l.Pattern == "*" {
		return l, fmt.Errorf("%s has folders but no images; write %s for all below it, or use image_folder if they are classes",
			l.Root, storage.Join(l.Root, "**/*"))
	}
	return l, fmt.Errorf("%s gives no %s images", location, picture.Formats)
}

// isImageExtension says whether a file's extension is that of an image. Formats that cannot be decoded count as
// images too, so that such a file is reported and not silently left out.
var isImageExtension = map[string]bool{
	".png": true, ".jpg": true, ".jpeg": true, ".tif": true, ".tiff": true,
	".bmp": true, ".gif": true, ".webp": true, ".ppm": true, ".pgm": true, ".pbm": true, ".pnm": true,
	".heic": true, ".avif": true,
	".txt": false, ".json": false, ".xml": false, ".csv": false, ".md": false, ".yaml": false, ".db": false, ".ini": false,
}

// otherImageExtensions are those of further formats of pictures. They may belong to something else, such as a folder's
// icon, so their files are only warned of.
var otherImageExtensions = []string{
	".arw", ".cr3", ".czi", ".dcm", ".dds", ".dicom", ".exr", ".fits", ".hdr", ".heif", ".ico", ".j2k", ".jfif", ".jp2", ".jxl", ".lif", ".mha",
	".nd2", ".nii", ".nrrd", ".pam", ".pcx", ".pfm", ".psd", ".qoi", ".raf", ".raw", ".svg", ".tga", ".xcf",
}

// keepImages removes the other files from a list, in place, and gives the paths of those whose names look like images'.
// It opens only the files whose extension is unknown.
func keepImages(ctx context.Context, root string, files []string) (kept, passedOver []string) {
	kept = slices.DeleteFunc(files, func(name string) bool {
		lower := strings.ToLower(name)
		if image, known := isImageExtension[path.Ext(lower)]; known {
			return !image
		}
		other := errors.Is(source.WithImageFile(ctx, storage.Join(root, name), func(f raster.File) error {
			_, err := picture.Pages(f)
			return err
		}), picture.ErrNotImage)
		if extension := path.Ext(strings.TrimSuffix(lower, ".gz")); other && (isImageExtension[extension] || slices.Contains(otherImageExtensions, extension)) {
			passedOver = append(passedOver, storage.Join(root, name))
		}
		return other
	})
	return kept, passedOver
}

func warnOfPassedOver(env source.Env, at schema.Place, paths []string) {
	if len(paths) > 0 {
		env.Faults.NamedWarnf(warning.UnreadImage, at, "%s looks like an image, but is not %s, and is left out%s; convert it, or move it away",
			paths[0], picture.Formats, source.AndOthers(len(paths)-1))
	}
}
