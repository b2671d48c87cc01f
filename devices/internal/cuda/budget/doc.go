// Package budget holds the tests that stand in for timing the GPU back end: they count real models' launches, bytes
// and instructions on the stand-in driver, and have NVIDIA's assembler compile the generated kernels for each card.
//
// They take minutes, so they run only under .ci/check-cuda, which sets PIPE_REQUIRE_CUDA.
package budget
