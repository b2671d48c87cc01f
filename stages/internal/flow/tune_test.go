package flow

import "testing"

func TestWorkersFollowFromTheLoad(t *testing.T) {
	for name, c := range map[string]struct {
		poolLoad
		want int
	}{
		"light work gets one":                     {poolLoad{busy: 0.1, consuming: 1, cores: 8, maxUseful: 64}, 1},
		"heavier work gets enough, with headroom": {poolLoad{busy: 2, consuming: 1, cores: 8, maxUseful: 64}, 3},
		"computing never gets more than cores":    {poolLoad{busy: 50, asleep: 5, consuming: 1, cores: 8, maxUseful: 64}, 8},
		"without overlap, all cores":              {poolLoad{busy: 0.1, cores: 8, maxUseful: 64}, 8},
		"sleepers outnumber the cores":            {poolLoad{busy: 12, asleep: 12, consuming: 1, cores: 2, maxUseful: 64}, 18},
		"as far as the cores can serve them":      {poolLoad{busy: 40, asleep: 30, consuming: 1, cores: 2, maxUseful: 64}, 8},
		"and as far as there is room":             {poolLoad{busy: 99, asleep: 99, cores: 2, maxUseful: 16}, 16},
	} {
		if got := c.workers(); got != c.want {
			t.Errorf("%s: got %d workers, want %d", name, got, c.want)
		}
	}
}
