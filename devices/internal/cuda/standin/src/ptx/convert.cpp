// Moves and conversions between registers.
#include <algorithm>
#include <cmath>

#include "lanewise.h"
#include "predicate.h"

namespace standin::ptx {
namespace {

using Fit = Decoder::Fit;

// The immediate is the number of parts, which come lowest first.
void run_pack(Warp& warp, const Instruction& i) {
  const int bits = i.type.bits / i.immediate;
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  Row<uint64_t> whole{};
  Mask defined = kAllLanes;
  for (int n = 0; n < i.immediate; n++) {
    const auto& part = warp.read<uint32_t>(i.operands[n + 1]);
    for (int lane = 0; lane < kLanes; lane++) whole[lane] |= (part[lane] & mask) << n * bits;
    defined &= warp.defined(i.operands[n + 1]);
  }
  warp.write_wide(i.operands[0], whole, defined);
}

void run_unpack(Warp& warp, const Instruction& i) {
  const int bits = i.type.bits / i.immediate;
  const Row<uint64_t> whole = warp.read_wide(i.operands[i.immediate]);
  for (int n = 0; n < i.immediate; n++) {
    Row<uint32_t> part{};
    for (int lane = 0; lane < kLanes; lane++) part[lane] = whole[lane] >> n * bits;
    warp.write(i.operands[n], part, warp.defined(i.operands[i.immediate]));
  }
}

template <typename Bits>
void run_move(Warp& warp, const Instruction& i) {
  warp.write(i.operands[0], Row<Bits>(warp.read<Bits>(i.operands[1])), warp.defined(i.operands[1]));
}

// Reads the "{a, b}" or "{a, b, c, d}" of a mov.
void parts(Decoder& d, void (Decoder::*element)(Type, Fit)) {
  Instruction& i = d.instruction;
  i.immediate = 1;
  for (Tokens ahead = d.tokens; !ahead.peek().empty() && ahead.peek() != "}";) i.immediate += ahead.next() == ",";
  d.allow(i.type.kind == Type::kBits && (i.immediate == 2 || i.immediate == 4) && i.type.bits / i.immediate >= 8);
  d.vector(i.immediate, element, {Type::kBits, static_cast<uint8_t>(i.type.bits / i.immediate)}, Fit::kExact);
}

void mov(Decoder& d) {
  Instruction& i = d.instruction;
  i.type = d.take_type();
  if (i.type == kPredicate) return predicate_logic(d, Logic::kMove);
  d.allow(i.type.bits >= 16 && i.type != Type{Type::kFloat, 16});
  if (d.tokens.peek() == "{") {
    i.run = run_unpack;
    parts(d, &Decoder::destination);
    return d.source(i.type);
  }
  d.destination(i.type);
  if (d.tokens.peek() == "{") {
    i.run = run_pack;
    return parts(d, &Decoder::source);
  }
  i.run = i.type.bits == 64 ? run_move<uint64_t> : run_move<uint32_t>;
  d.source(i.type);
}

// Keeps the bits of an integer type, and extends them to 64 by its sign.
void extend(Row<uint64_t>& values, Type type) {
  const uint64_t mask = ~uint64_t{} >> (64 - type.bits);
  const uint64_t sign = type.kind == Type::kSigned ? uint64_t{1} << (type.bits - 1) : 0;
  for (int lane = 0; lane < kLanes; lane++) values[lane] = ((values[lane] & mask) ^ sign) - sign;
}

Row<uint64_t> integer_source(const Warp& warp, const Instruction& i) {
  Row<uint64_t> values = warp.read_wide(i.operands[1]);
  extend(values, i.source_type);
  return values;
}

uint64_t highest(Type type) { return ~uint64_t{} >> (64 - type.bits + (type.kind == Type::kSigned)); }
int64_t lowest(Type type) { return type.kind == Type::kSigned ? ~highest(type) : 0; }

void run_integer_to_integer(Warp& warp, const Instruction& i) {
  Row<uint64_t> values = integer_source(warp, i);
  if (i.saturate) {
    for (uint64_t& value : values.at) {
      const bool negative = i.source_type.kind == Type::kSigned && static_cast<int64_t>(value) < 0;
      value = negative ? std::max<int64_t>(value, lowest(i.type)) : std::min(value, highest(i.type));
    }
  }
  extend(values, i.type);
  warp.write_wide(i.operands[0], values, warp.defined(i.operands[1]));
}

template <typename From, typename To>
void run_integer_to_float(Warp& warp, const Instruction& i) {
  const Row<uint64_t> values = integer_source(warp, i);
  Row<To> results;
  for (int lane = 0; lane < kLanes; lane++) results[lane] = static_cast<From>(values[lane]);
  warp.write(i.operands[0], results, warp.defined(i.operands[1]));
}

// It always saturates. A NaN gives zero, but the top bit alone if either type has 64 bits.
template <typename From>
void run_float_to_integer(Warp& warp, const Instruction& i) {
  const uint64_t high = highest(i.type), low = lowest(i.type);
  const uint64_t of_nan = sizeof(From) == 8 || i.type.bits == 64 ? uint64_t{1} << (i.type.bits - 1) : 0;
  Row<uint64_t> results{};
  for_lanes(warp.active(), [&](int lane) {
    const long double x = std::nearbyint(warp.read<From>(i.operands[1])[lane]);  // which holds any 64-bit integer
    results[lane] = x != x                ? of_nan
                    : x >= high           ? high
                    : x <= lowest(i.type) ? low
                    : x < 0               ? static_cast<int64_t>(x)
                                          : static_cast<uint64_t>(x);
  });
  extend(results, i.type);
  warp.write_wide(i.operands[0], results, warp.defined(i.operands[1]));
}

template <typename From>
void float_to_float(Decoder& d) {
  Instruction& i = d.instruction;
  using Other = std::conditional_t<sizeof(From) == 4, double, float>;
  if (i.type != i.source_type) {
    d.allow(d.take_rounding() == (sizeof(From) == 8));
    lanewise(d, [](From a) { return canonical(static_cast<Other>(a)); });
  } else if (d.take_integer_rounding()) {
    lanewise(d, [](From a) { return canonical(std::nearbyint(a)); });
  } else {
    d.allow(d.take("sat"));
    lanewise(d, [](From a) -> From { return a > 0 ? std::min<From>(a, 1) : 0; });
  }
}

constexpr uint16_t kHalfNaN = 0x7fff;

uint16_t to_float16(float a) { return a != a ? kHalfNaN : std::bit_cast<uint16_t>(static_cast<_Float16>(a)); }

uint16_t to_bfloat16(float a) {
  const auto bits = std::bit_cast<uint32_t>(a);
  return a != a ? kHalfNaN : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <bool kReLU>
float rectified(float a) {
  return kReLU && a <= 0 ? 0 : a;
}

// Of a pair, the first source goes to the upper half.
template <uint16_t (*kRound)(float), bool kReLU>
void to_half(Decoder& d, bool pair) {
  d.instruction.type = pair ? kB32 : kB16;
  if (pair) {
    lanewise(d, [](float a, float b) -> uint32_t {
      return uint32_t{kRound(rectified<kReLU>(a))} << 16 | kRound(rectified<kReLU>(b));
    });
  } else {
    lanewise(d, [](float a) { return kRound(rectified<kReLU>(a)); });
  }
}

// The 16-bit floats convert to and from .f32 only. Only a conversion to them names a rounding.
void convert_half(Decoder& d, bool bfloat, bool pair) {
  d.allow(d.take_type() == kF32);
  if (!d.take("rn")) {
    d.allow(!pair);
    d.instruction.type = kB16;
    if (!bfloat) return lanewise(d, [](uint16_t a) { return canonical(float{std::bit_cast<_Float16>(a)}); });
    d.needs(80, 71);
    return lanewise(d, [](uint16_t a) { return std::bit_cast<float>(uint32_t{a} << 16); });
  }
  const bool relu = d.take("relu");
  if (bfloat || pair || relu) d.needs(80, 70);
  if (bfloat) return relu ? to_half<to_bfloat16, true>(d, pair) : to_half<to_bfloat16, false>(d, pair);
  relu ? to_half<to_float16, true>(d, pair) : to_half<to_float16, false>(d, pair);
}

void cvt(Decoder& d) {
  if (const int half = d.take_one_of({"f16", "f16x2", "bf16", "bf16x2"}); half >= 0) {
    return convert_half(d, half >= 2, half % 2 == 1);
  }
  Instruction& i = d.instruction;
  const Type to = i.type = d.take_type(), from = i.source_type = d.take_type();
  for (const Type type : {to, from}) d.allow(type.is_integer() || type.kind == Type::kFloat);
  i.flush = (to == kF32 || from == kF32) && d.take("ftz");
  if (to.kind == Type::kFloat && from.kind == Type::kFloat) {
    return from == kF32 ? float_to_float<float>(d) : float_to_float<double>(d);
  }
  if (to.kind == Type::kFloat) {
    d.allow(d.take_rounding());
    if (from.kind == Type::kSigned) {
      i.run = to == kF32 ? run_integer_to_float<int64_t, float> : run_integer_to_float<int64_t, double>;
    } else {
      i.run = to == kF32 ? run_integer_to_float<uint64_t, float> : run_integer_to_float<uint64_t, double>;
    }
  } else if (from.kind == Type::kFloat) {
    d.allow(d.take_integer_rounding());
    d.take("sat");
    i.run = from == kF32 ? run_float_to_integer<float> : run_float_to_integer<double>;
  } else {
    i.saturate = d.take("sat");
    i.run = run_integer_to_integer;
  }
  d.destination(to, Fit::kOrWider);
  d.source(from, Fit::kOrWider);
}

// Converts an address to or from a generic one. Global addresses are generic as they are.
void cvta(Decoder& d) {
  const bool from_generic = d.take("to");
  const int space = d.take_one_of({"global", "shared", "local", "param"});
  d.allow(space >= 0);
  if (space == 3) d.needs(70, 77);
  with_type<uint64_t>(d, [&]<typename T> {
    if (space == 0) {
      lanewise(d, [](T a) { return a; });
    } else if (from_generic) {
      lanewise(d, [](T a) -> T { return a - Variable::kGenericBit; });
    } else {
      lanewise(d, [](T a) -> T { return a + Variable::kGenericBit; });
    }
  });
}

constexpr Rule kRules[] = {{"mov", mov}, {"cvt", cvt}, {"cvta", cvta}};

}  // namespace

constinit const std::span<const Rule> convert_rules = kRules;

}  // namespace standin::ptx
