// Pooling and resizing, with a thread for each element written and channels innermost.
// Each element of a gradient gathers what it is owed, so there are no atomics and sums keep one order.
#include "common.cuh"

struct Range {
  int begin, end;

  __device__ int length() const { return end - begin; }
};

// The positions inside the image that a window covers.
__device__ inline Range covered(const Axis& axis, int window, const Divisor& length) {
  const int first = window * axis.stride.value - axis.pad;
  return {max(first, 0), min(first + axis.size.value, length.value)};
}

// The windows that cover a position.
__device__ inline Range covering(const Axis& axis, int position, const Divisor& windows) {
  const auto reached = [&](int at) { return at < 0 ? 0 : divide(at, axis.stride).quotient + 1; };
  return {reached(position + axis.pad - axis.size.value), min(reached(position + axis.pad), windows.value)};
}

template <typename Visit>
__device__ inline void each_pixel(const Position& of, const Range& rows, const Range& columns, Visit visit) {
#pragma unroll 1
  for (int y = rows.begin; y < rows.end; y++) {
#pragma unroll 2
    for (int x = columns.begin; x < columns.end; x++) visit(Position{of.n, y, x, of.c});
  }
}

struct Area {
  Range rows, columns;

  __device__ Area(const Pool& p, const Position& window)
      : rows(covered(p.rows, window.y, p.from.height)), columns(covered(p.columns, window.x, p.from.width)) {}

  __device__ int size() const { return rows.length() * columns.length(); }
};

KERNEL(pool, Pool) {
  const int i = element_index();
  if (i >= p.count) return;
  const Position window = locate(i, p.to);
  const Area area(p, window);
  float result = p.average ? 0 : -INFINITY;
  each_pixel(window, area.rows, area.columns, [&](const Position& at) {
    const float value = get(p.x, offset(p.from, at));
    result = p.average ? result + value : largest(result, value);
  });
  set(p.y, i, p.average ? result / area.size() : result);
}

// The offset of the first largest value in a window.
__device__ inline int winner(const Pool& p, const Position& window) {
  const Area area(p, window);
  int best = offset(p.from, {window.n, area.rows.begin, area.columns.begin, window.c});
  float most = -INFINITY;
  each_pixel(window, area.rows, area.columns, [&](const Position& at) {
    const int i = offset(p.from, at);
    const float value = get(p.x, i);
    if (value > most) {
      most = value;
      best = i;
    }
  });
  return best;
}

KERNEL(pool_grad, Pool) {
  const int i = element_index();
  if (i >= p.count) return;
  const Position at = locate(i, p.from);
  float sum = 0;
  if (!p.gate || get(p.x, i) > 0) {
    const Range rows = covering(p.rows, at.y, p.to.height), columns = covering(p.columns, at.x, p.to.width);
    each_pixel(at, rows, columns, [&](const Position& window) {
      const float grad = get(p.y, offset(p.to, window));
      if (p.average) {
        sum += grad / Area(p, window).size();
      } else if (winner(p, window) == i) {
        sum += grad;
      }
    });
  }
  set(p.dx, i, sum);
}

// The two positions of the source that a resized one blends. Whole numbers keep the weights exact in large images.
struct Blend {
  int low, high;
  float share;  // of high

  __device__ Blend(int position, const Divisor& from, const Divisor& to) {
    const long long unit = 2LL * to.value, centre_plus_one = (2LL * position + 1) * from.value + to.value;
    const int above = centre_plus_one / unit;
    low = max(above - 1, 0);
    high = min(above, from.value - 1);
    share = static_cast<float>(centre_plus_one - above * unit) / unit;
  }

  __device__ bool reads(int source) const { return source == low || source == high; }
  __device__ float weight(int source) const { return (source == low ? 1 - share : 0) + (source == high ? share : 0); }
};

KERNEL(resize, Resize) {
  const int i = element_index();
  if (i >= p.count) return;
  const Position at = locate(i, p.to);
  const Blend row(at.y, p.from.height, p.to.height), column(at.x, p.from.width, p.to.width);
  const auto blend_row = [&](int y) {
    return (1 - column.share) * get(p.x, offset(p.from, {at.n, y, column.low, at.c})) +
           column.share * get(p.x, offset(p.from, {at.n, y, column.high, at.c}));
  };
  set(p.y, i, (1 - row.share) * blend_row(row.low) + row.share * blend_row(row.high));
}

// A range that holds every resized position whose centre is within a pixel of the source's.
__device__ inline Range readers(int source, const Divisor& from, const Divisor& to) {
  const auto scale = [&](long long halves) { return static_cast<int>(halves * to.value / (2LL * from.value)); };
  return {max(scale(2LL * source - 1) - 1, 0), min(scale(2LL * source + 3) + 1, to.value)};
}

KERNEL(resize_grad, Resize) {
  const int i = element_index();
  if (i >= p.count) return;
  const Position at = locate(i, p.from);
  const Range rows = readers(at.y, p.from.height, p.to.height), columns = readers(at.x, p.from.width, p.to.width);
  float sum = 0;
  each_pixel(at, rows, columns, [&](const Position& reader) {
    const Blend row(reader.y, p.from.height, p.to.height), column(reader.x, p.from.width, p.to.width);
    if (row.reads(at.y) && column.reads(at.x))
      sum += row.weight(at.y) * column.weight(at.x) * get(p.y, offset(p.to, reader));
  });
  set(p.x, i, sum);
}
