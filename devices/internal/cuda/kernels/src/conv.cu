// Convolutions as implicit products: the matrix of patches is never stored, but read from the image as needed.
// A group is one product of the batch.
#include "product.cuh"

// Splits k into a tap's plane, row and column, and a channel.
__device__ inline Position locate_tap(int k, const Patches& patches) {
  const auto [tap, c] = divide(k, patches.to.channels);
  const auto [row, x] = divide(tap, patches.columns.size);
  const auto [z, y] = divide(row, patches.rows.size);
  return {0, z, y, x, c};
}

template <bool kTransposed>
struct PatchFactor {
  const Patches& patches;
  int group;

  __device__ const Tensor& data() const { return patches.data; }
  __device__ bool along_depth() const { return !kTransposed; }

  // The index is a part for the pixel plus a part for the tap, one of which stays the same along the depth.
  __device__ Source at(int line, int k) const {
    const Position pixel = locate_pixel(kTransposed ? k : line, patches.to);
    const Position tap = locate_tap(kTransposed ? line : k, patches);
    const Axis &planes = patches.planes, &rows = patches.rows, &columns = patches.columns;
    const Position corner{pixel.n, pixel.z * planes.stride.value - planes.pad, pixel.y * rows.stride.value - rows.pad,
                          pixel.x * columns.stride.value - columns.pad, group * patches.to.channels.value};
    const Position step{0, tap.z * planes.dilation, tap.y * rows.dilation, tap.x * columns.dilation, tap.c};
    const bool plane_inside = within(corner.z + step.z, patches.from.depth.value);
    const bool row_inside = within(corner.y + step.y, patches.from.height.value);
    const bool column_inside = within(corner.x + step.x, patches.from.width.value);
    return {offset(patches.from, corner) + offset(patches.from, step), plane_inside && row_inside && column_inside};
  }
};

struct FilterFactor {
  const Filters& filters;
  const Patches& patches;
  int group;

  __device__ const Tensor& data() const { return filters.data; }
  __device__ bool along_depth() const { return filters.filter_stride != 1; }

  __device__ Source at(int filter, int k) const {
    const Position tap = locate_tap(k, patches);
    const int of_tap = tap.z * filters.plane_stride + tap.y * filters.row_stride + tap.x * filters.column_stride +
                       tap.c * filters.channel_stride;
    return {group * filters.group_stride + filter * filters.filter_stride + of_tap, true};
  }
};

// The forward pass, and with other strides the gradient of the input.
template <int kColumns, typename Bits>
__device__ inline void conv(const Conv& p) {
  const Tile tile = find_tile(p.product);
  const auto row_start = [&](int row) {
    const Position at = locate_pixel(row, p.patches.to);
    return p.first + at.n * p.image_stride + at.z * p.plane_stride + at.y * p.row_stride + at.x * p.column_stride +
           tile.batch * p.product.columns;
  };
  multiply<kColumns, Bits>(p.product, tile, PatchFactor<false>{p.patches, tile.batch},
                           FilterFactor{p.filters, p.patches, tile.batch}, row_start);
}

template <int kColumns, typename Bits>
__device__ inline void conv_kernel_grad(const KernelGrad& p) {
  const Tile tile = find_tile(p.product);
  const int group_start = tile.batch * p.product.columns * p.product.column_stride;
  multiply<kColumns, Bits>(p.product, tile, PatchFactor<true>{p.patches, tile.batch}, MatrixFactor{p.grad, tile.batch},
                           [&](int row) { return group_start + row * p.row_stride; });
}

PRODUCT_KERNELS(conv, Conv)
PRODUCT_KERNELS(conv_kernel_grad, KernelGrad)
