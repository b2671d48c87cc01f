//go:build !arm64

package gemm

func (*Product) addVectors(*portableTile, []float32, []float32) bool { return false }
