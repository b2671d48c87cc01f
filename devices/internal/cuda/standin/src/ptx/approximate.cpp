#include "approximate.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "lanewise.h"

namespace standin::ptx {
namespace {

// The true result, and how far from it a card's may be.
struct Bounded {
  double exact, error;
};

// The distance between the floats around x.
double ulp(double x) {
  const double power = std::bit_cast<double>(std::bit_cast<uint64_t>(x) & 0x7ffULL << 52);
  return std::max(power * 0x1p-23, 0x1p-149);
}

Bounded within_ulps(double exact, double ulps) { return {exact, ulps * ulp(exact)}; }
Bounded within_relative(double exact, double error) { return {exact, std::abs(exact) * error}; }

// Gives a number in [-1, 1) that looks random.
double noise(float a, float b) {
  uint64_t bits = uint64_t{std::bit_cast<uint32_t>(a)} << 32 | std::bit_cast<uint32_t>(b);
  for (int round = 0; round < 2; round++) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
  return static_cast<int64_t>(bits) * 0x1p-63;
}

float perturbed(Bounded result, double amount) {
  const float nearest = result.exact;
  if (!std::isfinite(nearest) || (nearest == 0 && result.error <= 0x1p-148)) return nearest;
  const float moved = result.exact + amount * result.error;
  return std::isfinite(moved) && std::abs(moved - result.exact) <= result.error ? moved : nearest;
}

float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }
bool is_special(float x) { return x == 0 || !std::isfinite(x); }

// An instruction of one source has it as both a and b. The immediate says whether to flush.
template <Bounded (*kFunction)(double a, double b), int kSources>
void run(Warp& warp, const Instruction& i) {
  const Operand left = i.operands[1], right = i.operands[kSources];
  const auto flush = [&](float x) { return i.immediate ? flushed(x) : x; };
  Row<float> results{};
  for_lanes(warp.active(), [&](int lane) {
    const float a = flush(warp.read<float>(left)[lane]), b = flush(warp.read<float>(right)[lane]);
    const Bounded result = kFunction(a, b);
    results[lane] = canonical(flush(is_special(a) || is_special(b) ? result.exact : perturbed(result, noise(a, b))));
  });
  warp.write(i.operands[0], results, warp.defined(left) & warp.defined(right));
}

template <Bounded (*kFunction)(double, double), int kSources = 1>
void bind(Decoder& d) {
  d.allow(d.take_type() == kF32);
  d.instruction.immediate = d.take("ftz");
  d.instruction.run = run<kFunction, kSources>;
  d.destination(kF32);
  for (int n = 0; n < kSources; n++) d.source(kF32);
}

template <Bounded (*kFunction)(double, double)>
void rule(Decoder& d) {
  d.allow(d.take("approx"));
  bind<kFunction>(d);
}

Bounded ex2(double a, double) { return within_ulps(std::exp2(a), 2); }
Bounded rcp(double a, double) { return within_ulps(1 / a, 1); }
Bounded sqrt(double a, double) { return within_relative(std::sqrt(a), 0x1p-23); }
Bounded rsqrt(double a, double) { return within_relative(1 / std::sqrt(a), std::exp2(-22.9)); }
Bounded full_div(double a, double b) { return within_ulps(a / b, 2); }

// This one multiplies by the reciprocal, which is zero for the largest divisors.
Bounded div(double a, double b) {
  return std::abs(b) > 0x1p126 ? Bounded{a * std::copysign(0.0, b), 0} : full_div(a, b);
}

Bounded lg2(double a, double) {
  return a > 0.5 && a < 2 ? Bounded{std::log2(a), 0x1p-22} : within_relative(std::log2(a), 0x1p-22);
}

// Beyond 100π nothing is promised.
double wave_error(double angle) {
  const double half_turns = std::abs(angle) / std::numbers::pi;
  return half_turns <= 2 ? std::exp2(-20.5) : half_turns <= 100 ? std::exp2(-14.7) : 1;
}

Bounded sin(double a, double) { return {std::sin(a), wave_error(a)}; }
Bounded cos(double a, double) { return {std::cos(a), wave_error(a)}; }

// A subnormal passes through.
Bounded tanh(double a, double) { return within_relative(std::tanh(a), std::abs(a) < 0x1p-126 ? 0 : 0x1p-11); }

void tanh_rule(Decoder& d) {
  d.needs(75, 70);
  d.allow(!d.take("ftz"));
  rule<tanh>(d);
}

constexpr Rule kRules[] = {
    {"ex2", rule<ex2>}, {"lg2", rule<lg2>},     {"sin", rule<sin>},
    {"cos", rule<cos>}, {"rsqrt", rule<rsqrt>}, {"tanh", tanh_rule},
};

}  // namespace

void approximate_div(Decoder& d) { bind<div, 2>(d); }
void approximate_full_div(Decoder& d) { bind<full_div, 2>(d); }
void approximate_rcp(Decoder& d) { bind<rcp>(d); }
void approximate_sqrt(Decoder& d) { bind<sqrt>(d); }

constinit const std::span<const Rule> approximate_rules = kRules;

}  // namespace standin::ptx
