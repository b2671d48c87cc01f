// Random numbers, running totals and the optimizers.
#include "common.cuh"

// The sequences of package random, bit for bit.
using Key = unsigned long long;
constexpr Key kGolden = 0x9e3779b97f4a7c15;

__device__ inline Key mix(Key z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

__device__ inline Key child(Key key, long long n) { return mix(key ^ mix(n + kGolden)); }

__device__ inline float uniform(Key key, int i) {
  return static_cast<int>(mix(key + (i + 1ULL) * kGolden) >> 40) * 0x1p-24f;
}

KERNEL(random_uniform, Random) {
  const int i = element_index();
  if (i >= p.count) return;
  const auto [sample, position] = divide(i, p.each);
  set(p.y, i, uniform(child(child(p.key, *p.step), static_cast<long long>(*p.place) + sample), position));
}

// Both narrow types count their values from zero outwards.
KERNEL(round_at_random, Round) {
  const int i = element_index();
  if (i >= p.count) return;
  const auto magnitude = [&](unsigned short bits) { return fabsf(widen(p.y.type, bits)); };
  const float x = get(p.x, i);
  unsigned short bits = narrow(p.y.type, x);
  const unsigned short inner = bits - (magnitude(bits) > fabsf(x));
  const float gap = magnitude(inner + 1) - magnitude(inner);
  if (gap > 0 && gap < INFINITY && x == x) {
    bits = inner + (uniform(child(child(p.key, *p.step), *p.place), i) < (fabsf(x) - magnitude(inner)) / gap);
  }
  element<unsigned short>(p.y.data, i) = bits;
}

KERNEL(noise, Noise) {
  const int i = element_index();
  if (i < p.count) set(p.y, i, 2 * uniform(p.key, i) - 1);
}

KERNEL(accumulate, Accumulate) {
  const int i = element_index();
  if (i < p.count) p.totals[i] += p.x[i];
}

KERNEL(update, Update) {
  const int i = element_index();
  if (i >= p.count || *p.apply == 0) return;
  const float rate = *p.rate, g = p.gradient[i] * *p.scale;
  const auto average = [&](int slot, float value, float rest) {
    return p.slots[slot][i] += rest * (value - p.slots[slot][i]);
  };
  float w = p.weights[i];
  w -= *p.decay * w;
  switch (p.rule) {
    case Rule::kSgd: w -= rate * g; break;
    case Rule::kMomentum:
    case Rule::kNesterov: {
      const float v = p.slots[0][i] = p.beta1 * p.slots[0][i] - rate * g;
      w += p.rule == Rule::kMomentum ? v : p.beta1 * v - rate * g;
      break;
    }
    case Rule::kAdam: {
      const float m = average(0, g, p.rest1), v = average(1, g * g, p.rest2);
      w -= rate * m / (sqrtf(v) + p.epsilon);
      break;
    }
    case Rule::kRmsprop: w -= rate * g / sqrtf(average(0, g * g, p.rest2) + p.epsilon); break;
  }
  p.weights[i] = w;
}
