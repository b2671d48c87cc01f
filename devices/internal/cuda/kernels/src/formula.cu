// Elementwise formulas and reductions.
#include "formula.cuh"

KERNEL(map, Map) {
  const int first = blockIdx.x * (kThreads * kLanes) + threadIdx.x;
  if (first >= p.count) return;
  const int count = (p.count - first + kThreads - 1) / kThreads;
  const Lanes values = evaluate(p.formula, {first, kThreads, count});
#pragma unroll
  for (int l = 0; l < kLanes; l++) {
    if (l < count) store(p.type, p.out, first + l * kThreads, values.at[l]);
  }
}

// A fold under way. Only kArgmax uses the position.
struct Folding {
  Fold fold;
  float value;
  int position;

  __device__ explicit Folding(Fold how)
      : fold(how),
        value(how == Fold::kSum   ? 0
              : how == Fold::kMin ? INFINITY
                                  : -INFINITY),
        position(0) {}

  __device__ void take(float other, int at) {
    if (fold == Fold::kSum) {
      value += other;
    } else if (fold == Fold::kMax) {
      value = largest(value, other);
    } else if (fold == Fold::kMin) {
      value = smallest(value, other);
    } else if (other > value || (other == value && at < position)) {
      value = other;
      position = at;
    }
  }
};

// Threads lie in the order of memory (inner, then folded, then outer), so loads coalesce whichever axis is long.
KERNEL(reduce, Reduce) {
  const int thread = threadIdx.x, group = p.across * p.along;
  const auto [outer_block, inner_block] = divide(blockIdx.x, p.inner_blocks);
  const int inner = inner_block * p.across + thread % p.across;
  const int outer = outer_block * (kThreads / group) + thread / group;
  const int along = thread % group / p.across;
  const bool active = inner < p.inner && outer < p.outer;
  const int begin = blockIdx.y * p.chunk, end = active ? begin + min(p.chunk, p.folded - begin) : 0;

  Folding folding(p.fold);
  for (int f = begin + along; f < end; f += kLanes * p.along) {
    int count = 0;
#pragma unroll
    for (int l = 0; l < kLanes; l++) count += f + l * p.along < end;
    const Lanes values = evaluate(p.formula, {(outer * p.folded + f) * p.inner + inner, p.along * p.inner, count});
#pragma unroll
    for (int l = 0; l < kLanes; l++) {
      if (l < count) folding.take(values.at[l], f + l * p.along);
    }
  }
  for (int bit = p.across; bit < group; bit *= 2) {
    const float value = exchange(folding.value, bit);
    folding.take(value, p.fold == Fold::kArgmax ? exchange(folding.position, bit) : 0);
  }
  if (active && along == 0) {
    const int at = (outer * gridDim.y + blockIdx.y) * p.inner + inner;
    store(p.type, p.out, at, p.fold == Fold::kArgmax ? folding.position : folding.value);
  }
}

KERNEL(log_softmax, LogSoftmax) {
  const int row = blockIdx.x * (kThreads / p.along) + threadIdx.x / p.along;
  const int first = threadIdx.x % p.along, columns = row < p.rows ? p.columns : 0, base = row * columns;

  float most = -INFINITY;
  for (int c = first; c < columns; c += p.along) most = largest(most, get(p.x, base + c));
  most = fold_threads(most, p.along, largest);

  float total = 0;
  for (int c = first; c < columns; c += p.along) total += expf(get(p.x, base + c) - most);
  const float log_total = logf(fold_threads(total, p.along, [](float a, float b) { return a + b; }));

  for (int c = first; c < columns; c += p.along) set(p.y, base + c, get(p.x, base + c) - most - log_total);
}
