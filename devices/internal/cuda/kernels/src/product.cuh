// The tiled matrix product under matmul and all three passes of a convolution.
//
// A block computes kTileRows × kColumns results. It walks the depth a slab at a time through two buffers in shared
// memory: while one slab is multiplied, the next is on its way from global memory into registers. Each thread keeps
// its results in registers, in 4 × 4 patches that are spread out so that reads of a slab meet no bank conflict.
//
// A factor is any type with:
//   const Tensor& data()        its elements
//   Source at(int line, int k)  where a value is; a line is a row of the left factor or a column of the right
//   bool along_depth()          whether neighbours in memory differ in k, rather than in line
#pragma once

#include "common.cuh"

// Applies the epilogue to element i. Unlike fmaxf, the ReLU keeps NaN.
__device__ inline float finish(const Result& result, int i, float sum) {
  if (result.bias.data) sum += get(result.bias, divide(i, result.channels).remainder);
  if (result.relu && sum <= 0) sum = 0;
  return !result.relu_input.data || get(result.relu_input, i) > 0 ? sum : 0;
}

// Stores the first count of four columns from position i on. Out of line, since a thread has up to 16 such stores.
static __device__ __noinline__ void store_sums(const Product& product, int i, int count, Four<float> sums) {
  const Result& result = product.result;
  const Tensor& to = result.out;
#pragma unroll
  for (int j = 0; j < 4; j++) {
    if (j < count) sums.at[j] = finish(result, i + j * product.column_stride, sums.at[j]);
  }
  i += blockIdx.y * result.count;
  if (product.columns % 4 != 0 || product.column_stride != 1) {
#pragma unroll
    for (int j = 0; j < 4; j++) {
      if (j < count) set(to, i + j * product.column_stride, sums.at[j]);
    }
  } else if (is_half(to.type)) {
    Four<unsigned short> values;
#pragma unroll
    for (int j = 0; j < 4; j++) values.at[j] = to_half(to.type, sums.at[j]);
    element<Four<unsigned short>>(to.data, i / 4) = values;
  } else {
    element<Four<float>>(to.data, i / 4) = sums;
  }
}

// A place to load from, unless the value is padding. It is worked out with no branch, even past a factor's edges, so
// the compiler can share the arithmetic among a thread's loads and move most of it out of the loop.
struct Source {
  int index;
  bool inside;
};

// Part of a factor in shared memory, [k][line]. The padding spreads stores along the depth over the banks.
template <int kLines, int kDepth>
struct Slab {
  Four<float> at[kDepth][kLines / 4 + 1];
};

// One thread's share of a slab on its way to shared memory. Neighbouring threads read neighbours in global memory.
template <int kLines, int kDepth, typename Bits, typename Factor>
struct Loader {
  static constexpr int kEach = kLines * kDepth / kThreads;

  Factor factor;
  int first_line, lines;
  unsigned bits[kEach];  // converted only on delivery, so that nothing waits for the loads before then

  __device__ int line(int j) const {
    return factor.along_depth() ? threadIdx.x / kDepth + j * (kThreads / kDepth) : threadIdx.x % kLines;
  }

  __device__ int depth(int j) const {
    return factor.along_depth() ? threadIdx.x % kDepth : threadIdx.x / kLines + j * (kThreads / kLines);
  }

  __device__ void fetch(int first_k, int end_k) {
#pragma unroll
    for (int j = 0; j < kEach; j++) {
      const int l = first_line + line(j), k = first_k + depth(j);
      const Source source = factor.at(l, k);
      bits[j] = source.inside & (l < lines) & (k < end_k) ? element<Bits>(factor.data().data, source.index) : 0;
    }
  }

  __device__ void deliver(Slab<kLines, kDepth>& slab) const {
    const DType type = sizeof(Bits) == sizeof(float) ? DType::kFloat32 : factor.data().type;
#pragma unroll
    for (int j = 0; j < kEach; j++) slab.at[depth(j)][line(j) / 4].at[line(j) % 4] = widen(type, bits[j]);
  }
};

// The part of a product that falls to this block. Blocks that share rows are neighbours, and so share the cache.
struct Tile {
  int batch, row, column;
};

__device__ inline Tile find_tile(const Product& product) {
  const auto [rest, column] = divide(blockIdx.x, product.column_tiles);
  const auto [batch, row] = divide(rest, product.row_tiles);
  return {batch, row, column};
}

// Computes a tile, from factors as wide as Bits.
// row_start(row) is the position in the result of that row's first column.
template <int kColumns, typename Bits, typename Left, typename Right, typename RowStart>
__device__ inline void multiply(const Product& product, const Tile& tile, const Left& left, const Right& right,
                                RowStart row_start) {
  constexpr int kDepth = 8;
  constexpr int kAcross = kColumns > 64 ? 2 : 1, kDown = kColumns > 32 ? 2 : 1;  // patches of a thread
  constexpr int kThreadsAcross = kColumns / 4 / kAcross, kThreadsDown = kTileRows / 4 / kDown;
  static_assert(kThreadsAcross * kThreadsDown == kThreads, "the patches must cover the tile");

  __shared__ Slab<kTileRows, kDepth> left_slabs[2];
  __shared__ Slab<kColumns, kDepth> right_slabs[2];
  Loader<kTileRows, kDepth, Bits, Left> left_loader{left, tile.row * kTileRows, product.rows, {}};
  Loader<kColumns, kDepth, Bits, Right> right_loader{right, tile.column * kColumns, product.columns, {}};

  const int across = threadIdx.x % kThreadsAcross, down = threadIdx.x / kThreadsAcross;
  const int begin = blockIdx.y * product.chunk, end = begin + min(product.chunk, product.depth - begin);
  Four<float> sums[4 * kDown][kAcross] = {};

  left_loader.fetch(begin, end);
  right_loader.fetch(begin, end);
  for (int first = begin, buffer = 0; first < end; first += kDepth, buffer ^= 1) {
    // One barrier is enough: whoever still reads is in the other buffer.
    left_loader.deliver(left_slabs[buffer]);
    right_loader.deliver(right_slabs[buffer]);
    __syncthreads();
    left_loader.fetch(first + kDepth, end);
    right_loader.fetch(first + kDepth, end);
#pragma unroll
    for (int k = 0; k < kDepth; k++) {
      Four<float> a[kDown], b[kAcross];
#pragma unroll
      for (int i = 0; i < kDown; i++) a[i] = left_slabs[buffer].at[k][down + i * kThreadsDown];
#pragma unroll
      for (int j = 0; j < kAcross; j++) b[j] = right_slabs[buffer].at[k][across + j * kThreadsAcross];
#pragma unroll
      for (int i = 0; i < 4 * kDown; i++) {
#pragma unroll
        for (int j = 0; j < 4 * kAcross; j++) sums[i][j / 4].at[j % 4] += a[i / 4].at[i % 4] * b[j / 4].at[j % 4];
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 4 * kDown; i++) {
    const int row = tile.row * kTileRows + 4 * (down + i / 4 * kThreadsDown) + i % 4;
#pragma unroll
    for (int j = 0; j < kAcross; j++) {
      const int column = tile.column * kColumns + 4 * (across + j * kThreadsAcross);
      if (row < product.rows && column < product.columns) {
        store_sums(product, row_start(row) + column * product.column_stride, product.columns - column, sums[i][j]);
      }
    }
  }
}

struct MatrixFactor {
  const Matrix& matrix;
  int batch;

  __device__ const Tensor& data() const { return matrix.data; }
  __device__ bool along_depth() const { return matrix.depth_stride == 1; }

  __device__ Source at(int line, int k) const {
    return {batch * matrix.batch_stride + line * matrix.line_stride + k * matrix.depth_stride, true};
  }
};

// Defines a product's kernels: one for each width of tile, and one for 16-bit factors. A test of the factors' width
// inside the loop would keep the compiler from moving the indexing out of it.
#define PRODUCT_KERNELS(name, Params)                    \
  KERNEL(name##_32, Params) { name<32, unsigned>(p); }   \
  KERNEL(name##_64, Params) { name<64, unsigned>(p); }   \
  KERNEL(name##_128, Params) { name<128, unsigned>(p); } \
  KERNEL(name##_64_half, Params) { name<64, unsigned short>(p); }
