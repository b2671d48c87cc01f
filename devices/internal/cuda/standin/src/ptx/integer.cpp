// Integer arithmetic. Signed overflow wraps here as it does on a card, by the compiler's flag.
#include <algorithm>

#include "lanewise.h"

namespace standin::ptx {
namespace {

template <typename T, typename Signed, typename Unsigned>
using LikeSign = std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>;

// The type of twice the width.
template <typename T>
using Wide = std::conditional_t<
    sizeof(T) == 2, LikeSign<T, int32_t, uint32_t>,
    std::conditional_t<sizeof(T) == 4, LikeSign<T, int64_t, uint64_t>, LikeSign<T, __int128, unsigned __int128>>>;

template <typename T>
T high_half(T a, T b) {
  return Wide<T>{a} * b >> kBitsOf<T>;
}

void mul(Decoder& d) {
  if (d.take("wide")) {
    with_type<int16_t, uint16_t, int32_t, uint32_t>(
        d, [&]<typename T> { lanewise(d, [](T a, T b) -> Wide<T> { return Wide<T>{a} * b; }); });
  } else if (d.take("hi")) {
    with_integer(d, [&]<typename T> { lanewise(d, [](T a, T b) { return high_half(a, b); }); });
  } else {
    d.allow(d.take("lo"));
    with_integer(d, [&]<typename T> { lanewise(d, [](T a, T b) -> T { return a * b; }); });
  }
}

void mad(Decoder& d) {
  if (d.take("wide")) {
    with_type<int16_t, uint16_t, int32_t, uint32_t>(
        d, [&]<typename T> { lanewise(d, [](T a, T b, Wide<T> c) -> Wide<T> { return Wide<T>{a} * b + c; }); });
  } else if (d.take("hi")) {
    with_integer(d, [&]<typename T> { lanewise(d, [](T a, T b, T c) -> T { return high_half(a, b) + c; }); });
  } else {
    d.allow(d.take("lo"));
    with_integer(d, [&]<typename T> { lanewise(d, [](T a, T b, T c) -> T { return a * b + c; }); });
  }
}

// A division by zero does not trap, but its result is unspecified.
template <typename T, bool kRemainder>
void run_division(Warp& warp, const Instruction& i) {
  const auto [to, left, right] = std::array{i.operands[0], i.operands[1], i.operands[2]};
  Row<Cell<T>> results{};
  Mask defined = warp.defined(left) & warp.defined(right);
  for_lanes(warp.active(), [&](int lane) {
    const T a = warp.read<T>(left)[lane], b = warp.read<T>(right)[lane];
    if (b == 0) {
      defined &= ~(Mask{1} << lane);
    } else if (std::is_signed_v<T> && b == T(-1)) {
      results[lane] = kRemainder ? 0 : -a;  // the host traps on the most negative number
    } else {
      results[lane] = kRemainder ? a % b : a / b;
    }
  });
  warp.write(to, results, defined);
}

template <bool kRemainder>
void divide(Decoder& d) {
  with_integer(d, [&]<typename T> { d.instruction.run = run_division<T, kRemainder>; });
  d.destination(d.instruction.type);
  d.source(d.instruction.type);
  d.source(d.instruction.type);
}

template <typename Body>
void with_signed(Decoder& d, Body body) {
  with_type<int16_t, int32_t, int64_t>(d, body);
}

void add(Decoder& d) {
  with_integer(d, [&]<typename T> { lanewise(d, [](T a, T b) -> T { return a + b; }); });
}

void sub(Decoder& d) {
  with_integer(d, [&]<typename T> { lanewise(d, [](T a, T b) -> T { return a - b; }); });
}

void min(Decoder& d) {
  with_integer(d, [&]<typename T> { lanewise(d, [](T a, T b) -> T { return std::min(a, b); }); });
}

void max(Decoder& d) {
  with_integer(d, [&]<typename T> { lanewise(d, [](T a, T b) -> T { return std::max(a, b); }); });
}

void neg(Decoder& d) {
  with_signed(d, [&]<typename T> { lanewise(d, [](T a) -> T { return -a; }); });
}

void abs(Decoder& d) {
  with_signed(d, [&]<typename T> { lanewise(d, [](T a) -> T { return a < 0 ? -a : a; }); });
}

constexpr Rule kRules[] = {
    {"add", add}, {"sub", sub}, {"mul", mul}, {"mad", mad},           {"min", min},
    {"max", max}, {"neg", neg}, {"abs", abs}, {"div", divide<false>}, {"rem", divide<true>},
};

}  // namespace

constinit const std::span<const Rule> integer_rules = kRules;

}  // namespace standin::ptx
