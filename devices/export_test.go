package devices

import "context"

// SelfTestLibraries is the second half of SelfTest on the first GPU. The first half is slow, and has tests of its own.
func SelfTestLibraries(ctx context.Context, libraries Libraries) ([]Check, error) {
	t := gpuTest{options: libraries.cuda(nil)}
	err := t.libraries(ctx)
	return t.checks, err
}
