// The interpreter of formulas. Every thread runs the same terms, so no branch on a term diverges, and each thread
// takes kLanes elements through a term together, which shares the decoding and keeps several loads in flight.
#pragma once

#include "convert.cuh"

struct alignas(16) Lanes {
  float at[kLanes];
};

template <typename Function>
__device__ inline Lanes each_lane(Function function) {
  Lanes result;
#pragma unroll
  for (int l = 0; l < kLanes; l++) result.at[l] = function(l);
  return result;
}

// ψ(x), by reflection, the recurrence ψ(x) = ψ(x+1) - 1/x, and the asymptotic series from 8 on.
__device__ inline float digamma(float x) {
  constexpr float kPi = 3.14159265358979f;
  if (x == 0) return -1 / x;
  float sum = 0;
  if (x < 0) {
    const float fraction = x - rintf(x);
    if (fraction == 0) return NAN;
    sum = -kPi / tanf(kPi * fraction);
    x = 1 - x;
  }
  for (; x < 8; x += 1) sum -= 1 / x;
  const float r = 1 / (x * x);
  return sum + logf(x) - 0.5f / x - r * (1.0f / 12 - r * (1.0f / 120 - r * (1.0f / 252)));
}

// The functions whose code is too long to repeat for each lane.
static __device__ __noinline__ float apply_long(Opcode code, float a, float b) {
  switch (code) {
    case Opcode::kCos: return cosf(a);
    case Opcode::kSoftplus: return relu(a) + log1pf(expf(-fabsf(a)));
    case Opcode::kErf: return erff(a);
    case Opcode::kLgamma: return lgammaf(a);
    case Opcode::kDigamma: return digamma(a);
    default: return powf(a, b);
  }
}

__device__ inline Lanes apply(Opcode code, const Lanes& first, const Lanes& second, const Lanes& third) {
  const auto &a = first.at, &b = second.at, &c = third.at;
  switch (code) {
    case Opcode::kNeg: return each_lane([&](int l) { return -a[l]; });
    case Opcode::kAbs: return each_lane([&](int l) { return fabsf(a[l]); });
    case Opcode::kFloor: return each_lane([&](int l) { return floorf(a[l]); });
    case Opcode::kSqrt: return each_lane([&](int l) { return sqrtf(a[l]); });
    case Opcode::kExp: return each_lane([&](int l) { return expf(a[l]); });
    case Opcode::kLog: return each_lane([&](int l) { return logf(a[l]); });
    case Opcode::kTanh: return each_lane([&](int l) { return tanhf(a[l]); });
    case Opcode::kSigmoid: return each_lane([&](int l) { return 1 / (1 + expf(-a[l])); });
    case Opcode::kRelu: return each_lane([&](int l) { return relu(a[l]); });
    case Opcode::kAdd: return each_lane([&](int l) { return a[l] + b[l]; });
    case Opcode::kSub: return each_lane([&](int l) { return a[l] - b[l]; });
    case Opcode::kMul: return each_lane([&](int l) { return a[l] * b[l]; });
    case Opcode::kDiv: return each_lane([&](int l) { return a[l] / b[l]; });
    case Opcode::kMin: return each_lane([&](int l) { return smallest(a[l], b[l]); });
    case Opcode::kMax: return each_lane([&](int l) { return largest(a[l], b[l]); });
    case Opcode::kLess: return each_lane([&](int l) { return a[l] < b[l]; });
    case Opcode::kLessEqual: return each_lane([&](int l) { return a[l] <= b[l]; });
    case Opcode::kEqual: return each_lane([&](int l) { return a[l] == b[l]; });
    case Opcode::kNotEqual: return each_lane([&](int l) { return a[l] != b[l]; });
    case Opcode::kReluGrad: return each_lane([&](int l) { return b[l] > 0 ? a[l] : 0; });
    case Opcode::kWhere: return each_lane([&](int l) { return a[l] != 0 ? b[l] : c[l]; });
    default: return each_lane([&](int l) { return apply_long(code, a[l], b[l]); });
  }
}

// The elements that a thread evaluates: count of them, from first on and step apart. Other lanes hold no result.
struct Elements {
  int first, step, count;
};

__device__ inline Lanes load(const Input& input, const Elements& elements) {
  int element_of[kLanes], from[kLanes];
#pragma unroll
  for (int l = 0; l < kLanes; l++) {
    element_of[l] = elements.first + (l < elements.count ? l * elements.step : 0);
    from[l] = input.dense ? element_of[l] : 0;
  }
#pragma unroll 1
  for (int r = 0; r < input.run_count; r++) {
    const Run& run = input.runs[r];
#pragma unroll
    for (int l = 0; l < kLanes; l++) {
      from[l] += divide(divide(element_of[l], run.inner).quotient, run.length).remainder * run.stride;
    }
  }
  if (input.type == DType::kFloat32) return each_lane([&](int l) { return element<float>(input.data, from[l]); });
  return each_lane([&](int l) { return load_as(input.type, input.data, from[l]); });
}

__device__ inline Lanes evaluate(const Formula& formula, const Elements& elements) {
  // Indexed at run time, this lives in local memory. A result that only the next term reads never goes there.
  Lanes registers[kMaxTerms];
  Lanes result = {};
  for (int t = 0; t < formula.term_count; t++) {
    const Term& term = formula.terms[t];
    const auto argument = [&](int i) {
      Lanes value = result;
      if (term.args[i] != kPrevious) value = registers[term.args[i]];
      return value;
    };
    if (term.code == Opcode::kLoad) {
      result = load(formula.inputs[term.args[0]], elements);
    } else if (term.code == Opcode::kConst) {
      result = each_lane([&](int) { return term.value; });
    } else {
      result = apply(term.code, argument(0), argument(1), argument(2));
    }
    if (term.keep != kPrevious) registers[term.keep] = result;
  }
  return result;
}
