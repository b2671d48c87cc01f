// Float arithmetic that is exactly rounded.
//
// The assembler may fuse a mul and an add that name no rounding. The interpreter never does.
#include <cmath>

#include "approximate.h"
#include "lanewise.h"

namespace standin::ptx {
namespace {

enum class Rounds { kNever, kByDefault, kAsNamed };

template <typename Body>
void with_float(Decoder& d, Rounds rounds, Body body) {
  with_type<float, double>(d, body);
  if (rounds == Rounds::kNever) return;
  d.allow(d.take_rounding() || rounds == Rounds::kByDefault);
  d.instruction.flush = d.instruction.type == kF32 && d.take("ftz");
}

void add(Decoder& d) {
  with_float(d, Rounds::kByDefault, [&]<typename T> { lanewise(d, [](T a, T b) { return canonical(a + b); }); });
}

void sub(Decoder& d) {
  with_float(d, Rounds::kByDefault, [&]<typename T> { lanewise(d, [](T a, T b) { return canonical(a - b); }); });
}

void mul(Decoder& d) {
  with_float(d, Rounds::kByDefault, [&]<typename T> { lanewise(d, [](T a, T b) { return canonical(a * b); }); });
}

void fma(Decoder& d) {
  with_float(d, Rounds::kAsNamed,
             [&]<typename T> { lanewise(d, [](T a, T b, T c) { return canonical(std::fma(a, b, c)); }); });
}

void div(Decoder& d) {
  if (d.take("approx")) return approximate_div(d);
  if (d.take("full")) return approximate_full_div(d);
  with_float(d, Rounds::kAsNamed, [&]<typename T> { lanewise(d, [](T a, T b) { return canonical(a / b); }); });
}

void rcp(Decoder& d) {
  if (d.take("approx")) return approximate_rcp(d);
  with_float(d, Rounds::kAsNamed, [&]<typename T> { lanewise(d, [](T a) { return canonical(1 / a); }); });
}

void sqrt(Decoder& d) {
  if (d.take("approx")) return approximate_sqrt(d);
  with_float(d, Rounds::kAsNamed, [&]<typename T> { lanewise(d, [](T a) { return canonical(std::sqrt(a)); }); });
}

void neg(Decoder& d) {
  with_float(d, Rounds::kNever, [&]<typename T> { lanewise(d, [](T a) { return canonical(-a); }); });
}

void abs(Decoder& d) {
  with_float(d, Rounds::kNever, [&]<typename T> { lanewise(d, [](T a) { return canonical(std::abs(a)); }); });
}

// The sign comes from the first operand, the other way round from C.
void copysign(Decoder& d) {
  with_float(d, Rounds::kNever, [&]<typename T> { lanewise(d, [](T sign, T b) { return std::copysign(b, sign); }); });
}

// A NaN loses to a number, and -0 is less than +0.
template <bool kLargest, typename T>
T extreme(T a, T b) {
  const bool a_is_less = a == b ? std::signbit(a) : a < b;
  return canonical(a != a ? b : b != b ? a : a_is_less == kLargest ? b : a);
}

template <bool kLargest>
void min_or_max(Decoder& d) {
  if (d.take("NaN")) {
    d.needs(80, 70);
    with_type<float>(d, [&]<typename T> {
      lanewise(d, [](T a, T b) { return a != a || b != b ? canonical(NAN) : extreme<kLargest>(a, b); });
    });
  } else {
    with_float(d, Rounds::kNever, [&]<typename T> { lanewise(d, [](T a, T b) { return extreme<kLargest>(a, b); }); });
  }
}

constexpr Rule kRules[] = {
    {"add", add},
    {"sub", sub},
    {"mul", mul},
    {"fma", fma},
    {"mad", fma},
    {"div", div},
    {"rcp", rcp},
    {"sqrt", sqrt},
    {"neg", neg},
    {"abs", abs},
    {"copysign", copysign},
    {"min", min_or_max<false>},
    {"max", min_or_max<true>},
};

}  // namespace

constinit const std::span<const Rule> float_rules = kRules;

}  // namespace standin::ptx
