// Sampledata writes the small synthetic datasets that the guides use: pictures to classify, pictures with masks,
// scans, tables and texts. They are the same each time.
//
// Usage:
//
//	go run ./examples/sampledata DIR
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("sampledata: ")
	if len(os.Args) != 2 {
		log.Fatal("give the folder to create, as in: go run ./examples/sampledata ../pipe-guides")
	}
	if err := writeAll(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// writeAll refuses a folder that exists, because the reader's own photos may be in it.
func writeAll(dir string) error {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return fmt.Errorf("%w; give a new folder inside one that exists", err)
	}
	for i, write := range []func(string, *rand.Rand) error{writePhotos, writeScenes, writeHouses, writeCustomers, writeTales, writeReviews, writeScans, writeLoad} {
		if err := write(dir, rand.New(rand.NewPCG(1, uint64(i)))); err != nil {
			return err
		}
	}
	return nil
}

// writeFile writes a file below dir, and creates its folders. The name has forward slashes.
func writeFile(dir, name string, data []byte) error {
	path := filepath.Join(dir, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}
