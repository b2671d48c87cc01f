// Products of matrices.
#include "product.cuh"

template <int kColumns, typename Bits>
__device__ inline void matmul(const MatMul& p) {
  const Tile tile = find_tile(p.product);
  multiply<kColumns, Bits>(p.product, tile, MatrixFactor{p.a, tile.batch}, MatrixFactor{p.b, tile.batch},
                           [&](int row) { return (tile.batch * p.product.rows + row) * p.product.columns; });
}

PRODUCT_KERNELS(matmul, MatMul)

// Adds the parts of a product in order, and applies the epilogue.
KERNEL(finish_product, Result) {
  const int i = element_index();
  if (i >= p.count) return;
  float sum = 0;
#pragma unroll 4
  for (int split = 0; split < p.splits; split++) sum += get(p.partials, split * p.count + i);
  set(p.out, i, finish(p, i, sum));
}
