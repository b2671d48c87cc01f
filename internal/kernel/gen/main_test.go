//go:build amd64

// Other processors round the fitted polynomials differently.

package main

import (
	"bytes"
	"os"
	"testing"
)

func TestAssemblyIsCurrent(t *testing.T) {
	for _, out := range outputs {
		t.Run(out.pkg+"/"+out.name, func(t *testing.T) {
			t.Parallel()
			files, err := out.render()
			if err != nil {
				t.Fatal(err)
			}
			for path, want := range files {
				if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s is not what the generator writes; run go generate here (%v)", path, err)
				}
			}
		})
	}
}
