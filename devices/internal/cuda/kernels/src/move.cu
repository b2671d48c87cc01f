// Kernels that move elements about.
#include "common.cuh"

KERNEL(slice, Slice) {
  const int i = element_index();
  if (i >= p.count) return;
  int rest = i, from = 0, stride = 1;
  for (int a = 0; a < p.rank; a++) {
    const Cut& axis = p.axes[a];
    const auto [outer, position] = divide(rest, axis.length);
    if (!within(position + axis.start, axis.from)) {
      set(p.y, i, 0);
      return;
    }
    from += (position + axis.start) * stride;
    stride *= axis.from;
    rest = outer;
  }
  set(p.y, i, get(p.x, from));
}

KERNEL(place, Place) {
  const int i = element_index();
  if (i >= p.count) return;
  const auto [row, column] = divide(i, p.width);
  set(p.y, row * p.stride + p.first + column, get(p.x, i));
}

// A tile goes through shared memory, so that both the loads and the stores run along rows.
KERNEL(transpose, Transpose) {
  __shared__ float tile[kTransposeTile][kTransposeTile + 1];  // the padding puts a column on all banks
  const auto [rest, column_tile] = divide(blockIdx.x, p.column_tiles);
  const auto [batch, row_tile] = divide(rest, p.row_tiles);
  const int row = row_tile * kTransposeTile, column = column_tile * kTransposeTile;
  const int across = threadIdx.x % kTransposeTile, first = threadIdx.x / kTransposeTile;
  constexpr int kStep = kThreads / kTransposeTile;

  for (int down = first; down < kTransposeTile; down += kStep) {
    if (row + down < p.rows && column + across < p.columns) {
      tile[down][across] = get(p.x, (batch * p.rows + row + down) * p.columns + column + across);
    }
  }
  __syncthreads();
  for (int down = first; down < kTransposeTile; down += kStep) {
    if (column + down < p.columns && row + across < p.rows) {
      set(p.y, (batch * p.columns + column + down) * p.rows + row + across, tile[across][down]);
    }
  }
}

KERNEL(gather, Lookup) {
  const int i = element_index();
  if (i >= p.count * p.width.value) return;
  const auto [row, column] = divide(i, p.width);
  const int entry = p.indices[row];
  set(p.rows, i, within(entry, p.entries) ? get(p.table, entry * p.width.value + column) : 0);
}

// A warp owns an entry of the table. It searches the indices a warp's width at a time and adds the rows that match
// in order, where atomics would add them in any.
KERNEL(scatter, Lookup) {
  constexpr int kEach = 4;  // columns that a thread sums in one search
  const int entry = blockIdx.x * (kThreads / kWarp) + threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  const int width = p.width.value;
  if (entry >= p.entries) return;
  for (int first_column = 0; first_column < width; first_column += kEach * kWarp) {
    const auto column = [&](int j) { return first_column + j * kWarp + lane; };
    float sums[kEach] = {};
    for (int first = 0; first < p.count; first += kWarp) {
      unsigned matches = __ballot_sync(kWholeWarp, first + lane < p.count && p.indices[first + lane] == entry);
      for (; matches; matches &= matches - 1) {
        const int row = first + __ffs(matches) - 1;
#pragma unroll
        for (int j = 0; j < kEach; j++) {
          if (column(j) < width) sums[j] += get(p.rows, row * width + column(j));
        }
      }
    }
#pragma unroll
    for (int j = 0; j < kEach; j++) {
      if (column(j) < width) set(p.table, entry * width + column(j), sums[j]);
    }
  }
}
