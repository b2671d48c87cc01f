package tables

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/format/parquet"
	"github.com/pipe/pipe/internal/storage"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/source"
)

// maxUnpackedParquet is the size of the largest Parquet files whose wanted columns are unpacked for random access.
const maxUnpackedParquet = 4 << 30

type parquetOptions struct {
	Path   source.Paths            `spec:"path,required" doc:"A Parquet file, or a glob or a folder of them. Folders named COLUMN=VALUE are read too, and give a column. It may also be a list of such paths."`
	Fields schema.Map[columnField] `spec:"fields,required" doc:"Each field's columns. A member of a structure is NAME.MEMBER."`
	ID     *string                 `spec:"id" doc:"The column that names each sample in predictions. The default is the sample's number."`
	source.FileOptions
	source.ImageOptions
}

func (o *parquetOptions) Open(env source.Env) source.Source {
	fields, ok := newFields(env, o.Fields)
	if !ok {
		return nil
	}
	return tableSetup{
		unit: "row", path: o.Path, fields: fields, id: o.ID, list: listPartitions, names: o.names, describe: describeParquet,
		maxUnpacked: maxUnpackedParquet, hasFooter: true, files: o.FileOptions, images: o.ImageOptions,
	}.open(env)
}

// listPartitions is listFiles, but it also enters the folders named COLUMN=VALUE within a folder.
func listPartitions(ctx context.Context, location string) ([]string, error) {
	if info, err := storage.Stat(ctx, location); err != nil || !info.IsDir() {
		return listFiles(ctx, location)
	}
	files, err := appendPartitions(ctx, nil, location)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s matches no files", location)
	}
	return files, err
}

func appendPartitions(ctx context.Context, paths []string, folder string) ([]string, error) {
	files, folders, err := storage.List(ctx, folder)
	slices.SortFunc(files, storage.CompareNaturally)
	slices.SortFunc(folders, storage.CompareNaturally)
	for _, name := range files {
		if !strings.HasPrefix(name, "_") || filepath.Ext(name) == ".parquet" { // Writers leave _SUCCESS, _metadata and the like.
			paths = append(paths, storage.Join(folder, name))
		}
	}
	for _, name := range folders {
		if err == nil && strings.Contains(name, "=") {
			paths, err = appendPartitions(ctx, paths, storage.Join(folder, name))
		}
	}
	return paths, err
}

// names lists the columns that a glob can match. It leaves out the index that pandas stores, and the folders above the
// dataset, whose names may have an = by chance.
func (*parquetOptions) names(f *tableFile, data *io.SectionReader) ([]string, error) {
	names, err := parquet.Names(data)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "__index_level_") })
	location := f.location
	if glob := strings.IndexAny(location, "*?["); glob >= 0 {
		location = storage.Dir(location[:glob] + "x")
	}
	for _, p := range parquet.Partitions(strings.TrimPrefix(f.path, location)) {
		if !slices.Contains(names, p.Column) {
			names = append(names, p.Column)
		}
	}
	return names, err
}

func describeParquet(f *tableFile, data *io.SectionReader, wanted []wantedColumn) error {
	columns, partitions := make([]parquet.Column, len(wanted)), parquet.Partitions(f.path)
	for i, c := range wanted {
		columns[i] = parquet.Column{Name: c.name, OrPath: c.field.decode == asImage}
	}
	r, err := parquet.Open(data, columns, partitions)
	if err != nil {
		return err
	}
	for i, c := range wanted {
		c.field.vector = c.field.vector || r.IsList(i)
	}
	f.format, f.rows = parquet.Format{Columns: len(columns)}, r.Len()
	f.unpack = func(data *io.SectionReader) (io.Reader, error) { return parquet.Open(data, columns, partitions) }
	return nil
}
