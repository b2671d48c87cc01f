package tables

import "testing"

// StreamShardsOver lowers the size from which remote shards are streamed, for one test.
func StreamShardsOver(t *testing.T, size int64) {
	was := maxIndexedShards
	maxIndexedShards = size
	t.Cleanup(func() { maxIndexedShards = was })
}
