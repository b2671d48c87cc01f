// Loads and stores.
#include "address.h"
#include "block.h"
#include "decoder.h"

namespace standin::ptx {
namespace {

template <typename T>
T& at(uint64_t host) {
  return *reinterpret_cast<T*>(host);
}

// How far the flags that say which bytes of shared memory are defined lie from those bytes.
uint64_t distance_to_flags(const Warp& warp) {
  const Storage& storage = warp.block().storage;
  return reinterpret_cast<uint64_t>(storage.shared_defined.data()) - reinterpret_cast<uint64_t>(storage.shared.data());
}

template <typename T>
constexpr T kAllDefined = static_cast<T>(0x0101010101010101);

// The operands are the kCount registers, then the address. A narrow value is extended by the sign of T.
template <typename T, int kCount>
void run_load(Warp& warp, const Instruction& i) {
  const Row<uint64_t> addresses = addresses_of(warp, i, i.operands[kCount]);
  Row<Cell<T>> values[kCount];
  Mask defined[kCount] = {};
  for (Mask left = warp.active(); left != 0;) {
    const Place place = locate(warp, i, addresses, left, kCount * sizeof(T), false);
    const auto load = [&](int lane) {
      for (int n = 0; n < kCount; n++) values[n][lane] = at<T>(place.hosts[lane] + n * sizeof(T));
    };
    if (left == warp.active()) {
      for (int lane = 0; lane < kLanes; lane++) load(lane);
    } else {
      for_lanes(place.lanes, load);
    }
    for (Mask& lanes : defined) lanes |= place.lanes;
    if (place.space == Space::kShared) {
      const uint64_t flags = distance_to_flags(warp);
      const auto flaws = [&](int lane, int n) {
        return at<T>(place.hosts[lane] + flags + n * sizeof(T)) ^ kAllDefined<T>;
      };
      T any = 0;
      for (int lane = 0; lane < kLanes; lane++) {
        for (int n = 0; n < kCount; n++) any |= flaws(lane, n);
      }
      for (int n = 0; any && n < kCount; n++) {
        for_lanes(place.lanes, [&](int lane) { defined[n] &= ~(Mask{flaws(lane, n) != 0} << lane); });
      }
    }
    left &= ~place.lanes;
  }
  for (int n = 0; n < kCount; n++) {
    if (sizeof(T) < 8 && i.operands[n].wide) {
      Row<uint64_t> extended{};
      for (int lane = 0; lane < kLanes; lane++) extended[lane] = static_cast<T>(values[n][lane]);
      warp.write(i.operands[n], extended, defined[n]);
    } else {
      warp.write(i.operands[n], values[n], defined[n]);
    }
  }
}

// The operands are the address, then the kCount registers.
template <typename T, int kCount>
void run_store(Warp& warp, const Instruction& i) {
  const Row<uint64_t> addresses = addresses_of(warp, i, i.operands[0]);
  for (Mask left = warp.active(); left != 0;) {
    const Place place = locate(warp, i, addresses, left, kCount * sizeof(T), true);
    for (int n = 0; n < kCount; n++) {
      const Operand source = i.operands[n + 1];
      if (place.space == Space::kGlobal) warp.require_defined(source, place.lanes, "a stored value");
      const Row<uint64_t> values = warp.read_wide(source);
      for_lanes(place.lanes, [&](int lane) { at<T>(place.hosts[lane] + n * sizeof(T)) = values[lane]; });
      if (place.space != Space::kShared) continue;
      const uint64_t flags = distance_to_flags(warp) + n * sizeof(T);
      const Mask defined = warp.defined(source);
      for_lanes(place.lanes, [&](int lane) { at<T>(place.hosts[lane] + flags) = has(defined, lane) * kAllDefined<T>; });
    }
    left &= ~place.lanes;
  }
}

// Takes the modifiers that loads and stores share, and gives the length of the vector.
int take_modifiers(Decoder& d) {
  Instruction& i = d.instruction;
  i.space = static_cast<Space>(1 + d.take_one_of({"global", "shared", "local", "param"}));
  i.type = d.take_type();
  const int count = 1 << (1 + d.take_one_of({"v2", "v4"}));
  d.allow(i.type != kPredicate && i.type != Type{Type::kFloat, 16} && count * i.type.bits <= 128);
  return count;
}

template <typename T>
Handler load_of(int count) {
  return count == 1 ? run_load<T, 1> : count == 2 ? run_load<T, 2> : run_load < T, sizeof(T) < 8 ? 4 : 2 > ;
}

template <typename T>
Handler store_of(int count) {
  return count == 1 ? run_store<T, 1> : count == 2 ? run_store<T, 2> : run_store < T, sizeof(T) < 8 ? 4 : 2 > ;
}

void ld(Decoder& d) {
  Instruction& i = d.instruction;
  const int count = take_modifiers(d);
  i.non_coherent = i.space == Space::kGlobal && d.take("nc");
  d.take_one_of({"ca", "cg", "cs"});  // advice for the caches
  const bool sign = i.type.kind == Type::kSigned;
  switch (i.type.bits) {
    case 8: i.run = sign ? load_of<int8_t>(count) : load_of<uint8_t>(count); break;
    case 16: i.run = sign ? load_of<int16_t>(count) : load_of<uint16_t>(count); break;
    case 32: i.run = sign ? load_of<int32_t>(count) : load_of<uint32_t>(count); break;
    default: i.run = load_of<uint64_t>(count);
  }
  d.vector(count, &Decoder::destination, i.type, Decoder::Fit::kOrWider);
  d.address();
}

void st(Decoder& d) {
  Instruction& i = d.instruction;
  const int count = take_modifiers(d);
  d.take_one_of({"wb", "cg", "cs", "wt"});  // advice for the caches
  switch (i.type.bits) {
    case 8: i.run = store_of<uint8_t>(count); break;
    case 16: i.run = store_of<uint16_t>(count); break;
    case 32: i.run = store_of<uint32_t>(count); break;
    default: i.run = store_of<uint64_t>(count);
  }
  d.address();
  d.vector(count, &Decoder::source, i.type, Decoder::Fit::kOrWider);
}

constexpr Rule kRules[] = {{"ld", ld}, {"st", st}};

}  // namespace

constinit const std::span<const Rule> transfer_rules = kRules;

}  // namespace standin::ptx
