package torch

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Since PyTorch 1.6, a file is a zip archive of one folder. That holds the pickle, data.pkl, and each storage as data/KEY.

func isArchive(start []byte) bool { return bytes.HasPrefix(start, []byte("PK\x03\x04")) }

func openArchive(file *io.SectionReader) (root any, storages map[string]contents, err error) {
	archive, err := zip.NewReader(file, file.Size())
	if errors.Is(err, zip.ErrFormat) {
		return nil, nil, errors.New("the file is cut off or damaged; copy or download it again")
	} else if err != nil {
		return nil, nil, err
	}
	members, storages := map[string]*zip.File{}, map[string]contents{}
	for _, member := range archive.File {
		_, name, _ := strings.Cut(member.Name, "/")
		members[name] = member
		if key, ok := strings.CutPrefix(name, "data/"); ok {
			if storages[key], err = memberContents(file, member); err != nil {
				return nil, nil, err
			}
		}
	}
	switch {
	case members["data.pkl"] == nil:
		return nil, nil, errors.New("the file is a zip archive, but not one from torch.save")
	case members["constants.pkl"] != nil:
		return nil, nil, errors.New("the file is a TorchScript program; load it in PyTorch, and save its state_dict()")
	}
	if member := members["byteorder"]; member != nil && member.UncompressedSize64 != uint64(len("little")) {
		return nil, nil, errBigEndian
	}
	pickle, err := members["data.pkl"].Open()
	if err != nil {
		return nil, nil, err
	}
	defer pickle.Close()
	root, err = newUnpickler(bufio.NewReader(pickle)).load()
	return root, storages, err
}

var errBigEndian = errors.New("the file is from a big-endian machine; load it in PyTorch and save it again")

func memberContents(file *io.SectionReader, member *zip.File) (contents, error) {
	if member.Method != zip.Store || member.UncompressedSize64 > uint64(file.Size()) {
		return contents{}, errors.New("the archive has been compressed or damaged since torch.save wrote it; load it in PyTorch and save it again")
	}
	size := int64(member.UncompressedSize64)
	return contents{size, func(offset int64) (io.Reader, error) {
		start, err := member.DataOffset()
		return io.NewSectionReader(file, start+offset, size-offset), err
	}}, nil
}

// An older file is a stream of five pickles: a magic number, a version, a description of the machine, the object, and
// the keys of its storages. Each storage follows, as its number of elements and their bytes.

func isStream(start []byte) bool {
	return len(start) > 0 && start[0] == opProtocol && bytes.Contains(start, []byte("\x8a\x0a\x6c\xfc\x9c"))
}

func openStream(file *io.SectionReader) (root any, storages map[string]contents, err error) {
	u := newUnpickler(bufio.NewReader(io.NewSectionReader(file, 0, file.Size())))
	var pickles [5]any
	for i := range pickles {
		if pickles[i], err = u.load(); err != nil {
			return nil, nil, err
		}
	}
	machine, hasMachine := pickles[2].(*dict)
	keys, hasKeys := pickles[4].(*list)
	if !hasMachine || !hasKeys {
		return nil, nil, errDamaged
	}
	if little, _ := machine.items["little_endian"].(bool); !little {
		return nil, nil, errBigEndian
	}
	storages = map[string]contents{}
	at := u.consumed
	for _, item := range keys.items {
		key, _ := item.(string)
		var elements uint64
		if err := binary.Read(io.NewSectionReader(file, at, 8), binary.LittleEndian, &elements); err != nil {
			return nil, nil, fmt.Errorf("storage %q: %w", key, explainEOF(err))
		}
		start, size := at+8, int64(min(elements, uint64(file.Size())))*int64(u.storageTypes[key].Size())
		if at = start + size; at > file.Size() {
			return nil, nil, errCut
		}
		storages[key] = contents{size, func(offset int64) (io.Reader, error) {
			return io.NewSectionReader(file, start+offset, size-offset), nil
		}}
	}
	return pickles[3], storages, nil
}
