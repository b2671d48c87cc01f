package cuda_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/devicetest"
)

func TestAttentionGoesToCuDNNAndFallsBackToTheOwnKernels(t *testing.T) {
	for _, c := range []struct {
		settings string
		anyOrder bool
		want     string
	}{
		{"", false, "[cudnn engine 0 cudnn engine 0 cudnn engine 0]"}, // This version's gradient needs whole tiles of keys.
		{"cudnn=91900", true, "[cudnn engine 0 cudnn engine 0 cudnn engine 0 cudnn engine 0]"},
		{"cudnn=91900 wrong=1", false, "[own! own! own! own!]"},
		{"cudnn=90500", false, "[]"},
		{"attention=0", false, "[]"},
	} {
		t.Run(c.settings, func(t *testing.T) {
			r := withLibraries(t, c.settings)
			r.options.Deterministic = !c.anyOrder
			d := r.open(0)
			var got []string
			for _, trial := range devicetest.LibraryTrials(d.Target(), devicetest.BFloat16) {
				if strings.HasPrefix(trial.Op.String(), "attention") {
					got = append(got, brief(try(t, d, trial, 0).Implementations()[0]))
				}
			}
			if fmt.Sprint(got) != c.want {
				t.Errorf("the implementations are %v, want %s", got, c.want)
			}
		})
	}
}
