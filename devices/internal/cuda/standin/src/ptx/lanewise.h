// Makes an instruction out of a function of one lane's values.
#pragma once

#include <utility>

#include "decoder.h"
#include "warp.h"

namespace standin::ptx {

template <typename T>
constexpr Type kTypeOf{std::is_floating_point_v<T> ? Type::kFloat
                       : std::is_signed_v<T>       ? Type::kSigned
                                                   : Type::kUnsigned,
                       8 * sizeof(T)};

template <typename T>
constexpr unsigned kBitsOf = 8 * sizeof(T);

// A card's arithmetic gives this NaN, whichever went in. It shows up code that rounds by adding to the bits.
inline float canonical(float x) { return x != x ? std::bit_cast<float>(0x7fffffff) : x; }
inline double canonical(double x) { return x; }

namespace detail {

template <typename F, typename Result, typename... Sources>
void run_lanewise(Warp& warp, const Instruction& i) {
  [&]<size_t... n>(std::index_sequence<n...>) {
    Row<Cell<Result>> results;
    [&](const auto&... rows) {
      for (int lane = 0; lane < kLanes; lane++) results[lane] = F{}(static_cast<Sources>(rows[lane])...);
    }(warp.read<Sources>(i.operands[n + 1])...);
    warp.write(i.operands[0], results, (warp.defined(i.operands[n + 1]) & ...));
  }(std::index_sequence_for<Sources...>{});
}

template <typename F, typename Result, typename... Sources>
void bind(Decoder& d, Result (F::*)(Sources...) const) {
  const Type own = d.instruction.type;
  const auto loosened = [own](Type type) { return own.kind == Type::kBits && own.bits == type.bits ? own : type; };
  d.destination(loosened(kTypeOf<Result>));
  (d.source(loosened(kTypeOf<Sources>)), ...);
  d.instruction.run = run_lanewise<F, Result, Sources...>;
}

}  // namespace detail

// Reads operands of the types in the lambda's signature. It runs on inactive lanes too, so it must not trap.
template <typename F>
void lanewise(Decoder& d, F) {
  detail::bind(d, &F::operator());
}

// Takes the instruction's type, which must be one of Ts, and calls body<T>. With bits, .b32 counts as uint32_t.
template <typename... Ts, typename Body>
void with_type(Decoder& d, Body body, bool bits = false) {
  Type type = d.instruction.type = d.take_type();
  if (bits && type.kind == Type::kBits) type.kind = Type::kUnsigned;
  d.allow(((type == kTypeOf<Ts> && (body.template operator()<Ts>(), true)) || ...));
}

template <typename Body>
void with_integer(Decoder& d, Body body, bool bits = false) {
  with_type<int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>(d, body, bits);
}

// For the instructions that take only .b16, .b32 or .b64.
template <typename... Ts, typename Body>
void with_bits(Decoder& d, Body body) {
  with_type<Ts...>(d, body, true);
  d.allow(d.instruction.type.kind == Type::kBits);
}

}  // namespace standin::ptx
