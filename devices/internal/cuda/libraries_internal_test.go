package cuda

import "testing"

func TestCuBLASLtGoesWithCuDNNAndTheDriver(t *testing.T) {
	for _, c := range []struct{ driver, cuDNN, want int }{
		{13, 12, 12},
		{13, 13, 13},
		{13, 0, 13},
		{12, 13, 12},
		{12, 0, 12},
	} {
		if got := cublasVersions(c.driver, c.cuDNN); got[0] != c.want {
			t.Errorf("with %+v, the versions are %v", c, got)
		}
	}
}
