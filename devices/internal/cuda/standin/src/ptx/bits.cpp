// Logic, shifts and bit fields.
#include <algorithm>

#include "lanewise.h"
#include "predicate.h"

namespace standin::ptx {
namespace {

template <Logic kLogic>
void logic(Decoder& d) {
  if (d.take("pred")) return predicate_logic(d, kLogic);
  with_bits<uint16_t, uint32_t, uint64_t>(d, [&]<typename T> {
    if constexpr (kLogic == Logic::kNot) {
      lanewise(d, [](T a) -> T { return ~a; });
    } else {
      lanewise(d, [](T a, T b) -> T { return kLogic == Logic::kAnd ? a & b : kLogic == Logic::kOr ? a | b : a ^ b; });
    }
  });
}

// The table's bit 4a + 2b + c is the result for those three bits.
void lop3(Decoder& d) {
  with_bits<uint32_t>(d, [&]<typename T> {
    lanewise(d, [](T a, T b, T c, T table) {
      T result = 0;
      for (int n = 0; n < 8; n++) result |= -(table >> n & 1) & (n & 4 ? a : ~a) & (n & 2 ? b : ~b) & (n & 1 ? c : ~c);
      return result;
    });
  });
}

// A shift by the width or more shifts everything out.
template <typename T>
T shifted_left(T a, uint32_t n) {
  return n < kBitsOf<T> ? a << n : 0;
}

template <typename T>
T shifted_right(T a, uint32_t n) {
  if constexpr (std::is_signed_v<T>) return a >> std::min(n, kBitsOf<T> - 1);
  return n < kBitsOf<T> ? a >> n : 0;
}

void shl(Decoder& d) {
  with_bits<uint16_t, uint32_t, uint64_t>(
      d, [&]<typename T> { lanewise(d, [](T a, uint32_t n) { return shifted_left(a, n); }); });
}

void shr(Decoder& d) {
  with_integer(d, [&]<typename T> { lanewise(d, [](T a, uint32_t n) { return shifted_right(a, n); }); }, true);
}

// Shifts the 64 bits high:low, and keeps the half that they move towards.
void shf(Decoder& d) {
  const int direction = d.take_one_of({"l", "r"});
  d.allow(direction >= 0 && d.take("wrap"));
  with_bits<uint32_t>(d, [&]<typename T> {
    if (direction == 0) {
      lanewise(d, [](T low, T high, T n) -> T { return (uint64_t{high} << 32 | low) << n % 32 >> 32; });
    } else {
      lanewise(d, [](T low, T high, T n) -> T { return (uint64_t{high} << 32 | low) >> n % 32; });
    }
  });
}

template <typename T>
T low_bits(uint32_t count) {
  return shifted_left<T>(1, count) - 1;
}

void bfe(Decoder& d) {
  with_type<int32_t, uint32_t, int64_t, uint64_t>(d, [&]<typename T> {
    lanewise(d, [](T a, uint32_t start, uint32_t length) -> T {
      start %= 256, length %= 256;
      const T field = shifted_right(a, start) & low_bits<T>(length);
      const bool negative = std::is_signed_v<T> && length > 0 && (shifted_right(a, start + length - 1) & 1);
      return negative ? field | ~low_bits<T>(length) : field;
    });
  });
}

void bfi(Decoder& d) {
  with_bits<uint32_t, uint64_t>(d, [&]<typename T> {
    lanewise(d, [](T field, T into, uint32_t start, uint32_t length) -> T {
      const T mask = shifted_left(low_bits<T>(length % 256), start % 256);
      return (into & ~mask) | (shifted_left(field, start % 256) & mask);
    });
  });
}

// Each digit of the selector picks one of the eight bytes of b:a. Its top bit asks for that byte's sign instead.
void prmt(Decoder& d) {
  with_bits<uint32_t>(d, [&]<typename T> {
    lanewise(d, [](T a, T b, T selector) {
      T result = 0;
#pragma GCC unroll 4
      for (int n = 0; n < 4; n++) {
        const T digit = selector >> 4 * n, byte = (digit & 4 ? b : a) >> 8 * (digit & 3) & 0xff;
        result |= (digit & 8 ? (byte >> 7) * 0xff : byte) << 8 * n;
      }
      return result;
    });
  });
}

void popc(Decoder& d) {
  with_bits<uint32_t, uint64_t>(d, [&]<typename T> { lanewise(d, [](T a) -> uint32_t { return std::popcount(a); }); });
}

void clz(Decoder& d) {
  with_bits<uint32_t, uint64_t>(d,
                                [&]<typename T> { lanewise(d, [](T a) -> uint32_t { return std::countl_zero(a); }); });
}

void brev(Decoder& d) {
  with_bits<uint32_t>(d, [&]<typename T> {
    lanewise(d, [](T a) {
      T result = 0;
      for (int n = 0; n < 32; n++) result |= (a >> n & 1) << (31 - n);
      return result;
    });
  });
}

// Finds the highest bit that is set, or with .shiftamt the shift that would take it to the top.
void bfind(Decoder& d) {
  with_type<uint32_t>(d, [&]<typename T> {
    if (d.take("shiftamt")) {
      lanewise(d, [](T a) -> T { return a ? std::countl_zero(a) : -1; });
    } else {
      lanewise(d, [](T a) -> T { return std::bit_width(a) - 1; });
    }
  });
}

constexpr Rule kRules[] = {
    {"and", logic<Logic::kAnd>},
    {"or", logic<Logic::kOr>},
    {"xor", logic<Logic::kXor>},
    {"not", logic<Logic::kNot>},
    {"lop3", lop3},
    {"shl", shl},
    {"shr", shr},
    {"shf", shf},
    {"bfe", bfe},
    {"bfi", bfi},
    {"prmt", prmt},
    {"popc", popc},
    {"clz", clz},
    {"brev", brev},
    {"bfind", bfind},
};

}  // namespace

constinit const std::span<const Rule> bit_rules = kRules;

}  // namespace standin::ptx
