package images

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/stages/internal/source"
)

// listImages lists the images that a file, a folder or a glob stands for, in natural order.
func listImages(ctx context.Context, location string) (storage.Listing, error) {
	l, err := storage.Find(ctx, location)
	if err != nil || l.IsOneFile() {
		return l, err
	}
	if l.Files = keepImages(ctx, l.Root, l.Files); len(l.Files) > 0 {
		return l, nil
	}
	if _, folders, _ := storage.List(ctx, l.Root); len(folders) > 0 && l.Pattern == "*" {
		return l, fmt.Errorf("%s has folders but no images; write %s for all below it, or use image_folder if they are classes",
			l.Root, filepath.Join(l.Root, "**", "*"))
	}
	return l, fmt.Errorf("%s gives no TIFF, PNG or JPEG images", location)
}

// isImageExtension says whether a file's extension is that of an image. Formats that cannot be decoded count as
// images too, so that such a file is reported and not silently left out.
var isImageExtension = map[string]bool{
	".png": true, ".jpg": true, ".jpeg": true, ".tif": true, ".tiff": true,
	".bmp": true, ".gif": true, ".webp": true, ".heic": true, ".avif": true,
	".txt": false, ".json": false, ".xml": false, ".csv": false, ".md": false, ".yaml": false, ".db": false, ".ini": false,
}

// keepImages removes the other files from a list, in place. It opens only those whose extension is unknown.
func keepImages(ctx context.Context, root string, files []string) []string {
	return slices.DeleteFunc(files, func(name string) bool {
		if image, known := isImageExtension[strings.ToLower(path.Ext(name))]; known {
			return !image
		}
		return errors.Is(source.WithImageFile(ctx, filepath.Join(root, name), func(f raster.File) error {
			_, err := picture.Pages(f)
			return err
		}), picture.ErrNotImage)
	})
}
