#include "predicate.h"

#include <cmath>

#include "lanewise.h"

namespace standin::ptx {
namespace {

struct Truth {
  Mask value, defined;
};

Truth read(const Warp& warp, Operand operand) { return {warp.predicate(operand), warp.defined(operand)}; }

// One side can settle an "and" or an "or" though the other is undefined.
Truth combine(Logic logic, Truth a, Truth b) {
  const Mask both = a.defined & b.defined;
  switch (logic) {
    case Logic::kAnd: return {a.value & b.value, both | (a.defined & ~a.value) | (b.defined & ~b.value)};
    case Logic::kOr: return {a.value | b.value, both | (a.defined & a.value) | (b.defined & b.value)};
    case Logic::kXor: return {a.value ^ b.value, both};
    case Logic::kNot: return {~a.value, a.defined};
    default: return a;
  }
}

void run_logic(Warp& warp, const Instruction& i) {
  const auto [value, defined] = combine(Logic(i.immediate), read(warp, i.operands[1]), read(warp, i.operands[2]));
  warp.write_predicate(i.operands[0], value, defined);
}

// A comparison is the set of outcomes for which it holds.
enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8, kOutcomes = 16 };

struct Comparison {
  std::string_view name;
  int outcomes;
  std::string_view kinds;  // the first letters of the types that it takes
};

constexpr Comparison kComparisons[] = {
    {"eq", kEqual, "busf"},
    {"ne", kLess | kGreater, "busf"},
    {"lt", kLess, "usf"},
    {"le", kLess | kEqual, "usf"},
    {"gt", kGreater, "usf"},
    {"ge", kGreater | kEqual, "usf"},
    {"lo", kLess, "u"},
    {"ls", kLess | kEqual, "u"},
    {"hi", kGreater, "u"},
    {"hs", kGreater | kEqual, "u"},
    {"equ", kUnordered | kEqual, "f"},
    {"neu", kUnordered | kLess | kGreater, "f"},
    {"ltu", kUnordered | kLess, "f"},
    {"leu", kUnordered | kLess | kEqual, "f"},
    {"gtu", kUnordered | kGreater, "f"},
    {"geu", kUnordered | kGreater | kEqual, "f"},
    {"num", kLess | kEqual | kGreater, "f"},
    {"nan", kUnordered, "f"},
};

// The immediate holds the outcomes, and above them the logic that joins the result with a third operand.
template <typename T>
void run_setp(Warp& warp, const Instruction& i) {
  const auto &left = warp.read<T>(i.operands[1]), &right = warp.read<T>(i.operands[2]);
  const auto wanted = [&](Outcome outcome) { return i.immediate & outcome ? kAllLanes : 0; };
  const Mask less = lanes_where([&](int lane) { return T(left[lane]) < T(right[lane]); });
  const Mask equal = lanes_where([&](int lane) { return T(left[lane]) == T(right[lane]); });
  Mask greater = ~(less | equal);
  if constexpr (std::is_floating_point_v<T>) greater = lanes_where([&](int lane) { return left[lane] > right[lane]; });
  const Mask holds = (less & wanted(kLess)) | (equal & wanted(kEqual)) | (greater & wanted(kGreater)) |
                     (~(less | equal | greater) & wanted(kUnordered));
  const Truth compared{holds, warp.defined(i.operands[1]) & warp.defined(i.operands[2])};
  const auto [value, defined] = combine(Logic(i.immediate / kOutcomes), compared, read(warp, i.operands[3]));
  warp.write_predicate(i.operands[0], value, defined);
}

void setp(Decoder& d) {
  Instruction& i = d.instruction;
  with_type<int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, float, double>(
      d, [&]<typename T> { i.run = run_setp<T>; }, true);
  for (const auto& [name, outcomes, kinds] : kComparisons) {
    if (i.immediate == 0 && kinds.find("busf"[i.type.kind]) != kinds.npos && d.take(name)) i.immediate = outcomes;
  }
  d.allow(i.immediate != 0);
  i.flush = i.type == kF32 && d.take("ftz");
  const int logic = d.take_one_of({"and", "or", "xor"});
  i.immediate += kOutcomes * (logic >= 0 ? logic : static_cast<int>(Logic::kMove));
  d.destination(kPredicate);
  d.source(i.type);
  d.source(i.type);
  if (logic >= 0) d.source(kPredicate);
}

enum class Test { kFinite, kInfinite, kNumber, kNaN, kNormal, kSubnormal };

template <typename T>
void run_testp(Warp& warp, const Instruction& i) {
  const Mask holds = lanes_where([&](int lane) {
    const T a = warp.read<T>(i.operands[1])[lane];
    switch (Test(i.immediate)) {
      case Test::kFinite: return std::isfinite(a);
      case Test::kInfinite: return std::isinf(a);
      case Test::kNumber: return !std::isnan(a);
      case Test::kNaN: return std::isnan(a);
      case Test::kNormal: return std::isnormal(a) || a == 0;  // PTX counts zero as normal
      default: return std::fpclassify(a) == FP_SUBNORMAL;
    }
  });
  warp.write_predicate(i.operands[0], holds, warp.defined(i.operands[1]));
}

void testp(Decoder& d) {
  d.instruction.immediate = d.take_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  d.allow(d.instruction.immediate >= 0);
  with_type<float, double>(d, [&]<typename T> { d.instruction.run = run_testp<T>; });
  d.destination(kPredicate);
  d.source(d.instruction.type);
}

template <typename Bits>
void run_selp(Warp& warp, const Instruction& i) {
  const auto &yes = warp.read<Bits>(i.operands[1]), &no = warp.read<Bits>(i.operands[2]);
  const auto [choice, known] = read(warp, i.operands[3]);
  Row<Bits> results;
  for (Bits lane = 0; lane < kLanes; lane++) {
    results.at[lane] = no.at[lane] ^ ((no.at[lane] ^ yes.at[lane]) & -(Bits{choice} >> lane & 1));
  }
  const Mask chosen = (choice & warp.defined(i.operands[1])) | (~choice & warp.defined(i.operands[2]));
  warp.write(i.operands[0], results, known & chosen);
}

void selp(Decoder& d) {
  const Type type = d.take_type();
  d.allow(type.bits >= 16 && type != Type{Type::kFloat, 16});
  d.instruction.run = type.bits == 64 ? run_selp<uint64_t> : run_selp<uint32_t>;
  d.destination(type);
  d.source(type);
  d.source(type);
  d.source(kPredicate);
}

constexpr Rule kRules[] = {{"setp", setp}, {"testp", testp}, {"selp", selp}};

}  // namespace

void predicate_logic(Decoder& d, Logic logic) {
  d.instruction.run = run_logic;
  d.instruction.immediate = static_cast<int>(logic);
  d.destination(kPredicate);
  d.source(kPredicate);
  if (logic != Logic::kNot && logic != Logic::kMove) d.source(kPredicate);
}

constinit const std::span<const Rule> predicate_rules = kRules;

}  // namespace standin::ptx
