// Products of matrices.
#include "product.cuh"

template <int kColumns, typename Bits>
__device__ inline void matmul(const MatMul& p) {
  const Tile tile = find_tile(p.product);
  multiply<kColumns, Bits>(p.product, tile, MatrixFactor{p.a, tile.batch}, MatrixFactor{p.b, tile.batch},
                           [&](int row) { return (tile.batch * p.product.rows + row) * p.product.columns; });
}

PRODUCT_KERNELS(matmul, MatMul)
