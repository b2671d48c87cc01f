// Products of matrices.
#include "product.cuh"

template <int kColumns>
__device__ inline void matmul(const MatMul& p) {
  const Tile tile = find_tile(p.product);
  multiply<kColumns>(p.product, tile, MatrixFactor{p.a, tile.batch}, MatrixFactor{p.b, tile.batch},
                     [&](int row) { return (tile.batch * p.product.rows + row) * p.product.columns; });
}

PRODUCT_KERNELS(matmul, MatMul)

// Adds the parts of a split product in order, or with no splits takes the sums that a library left in the output,
// and applies the epilogue.
KERNEL(finish_product, Result) {
  const int i = element_index();
  if (i >= p.count) return;
  float sum = 0;
  if (!p.splits) sum = p.out[i];
  for (int split = 0; split < p.splits; split++) sum += p.partials[split * p.count + i];
  p.out[i] = finish(p, i, sum);
}
