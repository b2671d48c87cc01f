#include "decoder.h"

#include <xmmintrin.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "symbols.h"

namespace standin::ptx {
namespace {

using Rules = std::unordered_map<std::string_view, const Rule*>;

Rules index(std::initializer_list<std::span<const Rule>> tables) {
  Rules rules;
  for (const auto& table : tables) {
    for (const Rule& rule : table) rules[rule.mnemonic] = &rule;
  }
  return rules;
}

bool fits(Type reg, Type wanted, Decoder::Fit fit) {
  if (reg == kPredicate || wanted == kPredicate) return reg == wanted;
  const bool may_be_wider = fit == Decoder::Fit::kOrWider && wanted.kind != Type::kFloat;
  if (reg.bits != wanted.bits && !(may_be_wider && reg.bits > wanted.bits)) return false;
  return reg.kind == Type::kBits || wanted.kind == Type::kBits || reg.is_integer() == wanted.is_integer();
}

// The host's arithmetic rounds and flushes as a card's does, once it is told to.
void run_in_mode(Warp& warp, const Instruction& i) {
  constexpr unsigned kRoundingShift = 13, kFlushResults = 1 << 15, kFlushInputs = 1 << 6;
  const unsigned usual = _mm_getcsr();
  _mm_setcsr(usual | static_cast<unsigned>(i.rounding) << kRoundingShift |
             (i.flush ? kFlushResults | kFlushInputs : 0));
  i.inner(warp, i);
  _mm_setcsr(usual);
}

}  // namespace

uint64_t literal(Tokens& tokens, Type type) {
  const std::string_view word = tokens.peek();
  const bool single = word.starts_with("0f") || word.starts_with("0F");
  if (!single && !word.starts_with("0d") && !word.starts_with("0D")) {
    const uint64_t bits = tokens.integer();
    if (type.kind == Type::kFloat) tokens.refuse("a float is written as 0f or 0d and its bits");
    return type == kPredicate ? (bits ? kAllLanes : 0) : bits;
  }
  tokens.next();
  uint64_t bits = 0;
  const char* end = std::from_chars(word.begin() + 2, word.end(), bits, 16).ptr;
  if (end != word.end() || word.size() != (single ? 10 : 18)) tokens.refuse("bad float " + std::string(word));
  if (type.is_integer() || type.bits != (single ? 32 : 64)) tokens.refuse(std::string(word) + " has the wrong type");
  return bits;
}

Instruction Decoder::decode(std::string_view word) {
  instruction.line = tokens.line();
  if (word == "@") {
    const bool negated = tokens.accept("!");
    instruction.guarded = true;
    instruction.guard = named(tokens.next(), kPredicate, Fit::kExact);
    instruction.guard.negated = negated;
    word = tokens.next();
  }
  split(word);
  find_rule(word.substr(0, word.find('.'))).decode(*this);
  allow(modifiers_.empty());
  tokens.expect(";");
  symbols.note_opcode(word);
  if (instruction.rounding != Rounding::kNearest || instruction.flush) {
    instruction.inner = instruction.run;
    instruction.run = run_in_mode;
  }
  return instruction;
}

void Decoder::split(std::string_view opcode) {
  opcode_ = opcode;
  for (size_t dot = opcode.find('.'); dot != opcode.npos;) {
    const size_t start = dot + 1;
    dot = opcode.find('.', start);
    modifiers_.push_back(opcode.substr(start, dot - start));
  }
}

const Rule& Decoder::find_rule(std::string_view mnemonic) const {
  static const Rules of_floats = index({float_rules, approximate_rules});
  static const Rules others =
      index({integer_rules, bit_rules, predicate_rules, convert_rules, transfer_rules, control_rules});
  const bool is_float = opcode_.ends_with(".f32") || opcode_.ends_with(".f64");
  const Rules& rules = is_float && of_floats.contains(mnemonic) ? of_floats : others;
  const auto found = rules.find(mnemonic);
  allow(found != rules.end());
  return *found->second;
}

void Decoder::allow(bool condition) const {
  if (!condition) tokens.refuse(instruction.line, "unknown instruction '" + std::string(opcode_) + "'");
}

void Decoder::needs(int target, int version) const {
  if (symbols.module().target >= target && symbols.module().version >= version) return;
  tokens.refuse(instruction.line, std::string(opcode_) + " needs .target sm_" + std::to_string(target) +
                                      " and .version " + std::to_string(version / 10) + "." +
                                      std::to_string(version % 10));
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::take_one_of(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view& modifier : modifiers) {
    if (take(modifier)) return std::distance(modifiers.begin(), &modifier);
  }
  return -1;
}

Type Decoder::take_type() {
  const auto found = std::find_if(modifiers_.begin(), modifiers_.end(), type_named);
  allow(found != modifiers_.end());
  const Type type = *type_named(*found);
  modifiers_.erase(found);
  return type;
}

bool Decoder::take_rounding() {
  const int mode = take_one_of({"rn", "rm", "rp", "rz"});
  if (mode >= 0) instruction.rounding = static_cast<Rounding>(mode);
  return mode >= 0;
}

bool Decoder::take_integer_rounding() {
  const int mode = take_one_of({"rni", "rmi", "rpi", "rzi"});
  if (mode >= 0) instruction.rounding = static_cast<Rounding>(mode);
  return mode >= 0;
}

Operand Decoder::named(std::string_view name, Type type, Fit fit) {
  const auto reg = symbols.find_register(name);
  if (!reg) tokens.refuse("'" + std::string(name) + "' is not a register");
  if (!fits(reg->type, type, fit)) tokens.refuse(std::string(name) + " has the wrong type");
  return reg->operand;
}

void Decoder::end_operand() {
  const std::string_view next = tokens.peek();
  if (next != ";" && next != "}" && next != "|") tokens.expect(",");
}

void Decoder::destination(Type type, Fit fit) {
  add(tokens.accept("_") ? symbols.new_rows(type.bits == 64) : named(tokens.next(), type, fit));
  end_operand();
}

void Decoder::source(Type type, Fit fit) {
  if (tokens.at_number()) {
    add(symbols.constant(literal(tokens, type), type.bits == 64));
  } else if (!symbols.find_register(tokens.peek()) && tokens.peek() != "!") {
    const uint64_t address = symbols.module().variables[symbols.variable(tokens.next())].address;
    if (type.kind == Type::kFloat || type.bits < std::bit_width(address)) tokens.refuse("an address does not fit");
    add(symbols.constant(address, type.bits == 64));
  } else {
    const bool negated = type == kPredicate && tokens.accept("!");
    Operand operand = named(tokens.next(), type, fit);
    operand.negated = negated;
    add(operand);
  }
  end_operand();
}

void Decoder::address() {
  tokens.expect("[");
  const std::string_view base = tokens.next();
  if (symbols.find_register(base)) {
    const bool small = instruction.space != Space::kGeneric && instruction.space != Space::kGlobal;
    add(named(base, {Type::kUnsigned, static_cast<uint8_t>(small ? 32 : 64)}, Fit::kOrWider));
  } else {
    const Variable& variable = symbols.module().variables[symbols.variable(base)];
    if (instruction.space == Space::kParam && variable.space == Space::kLocal) instruction.space = Space::kLocal;
    const bool generic = instruction.space == Space::kGeneric;
    add(symbols.constant(variable.address | (generic ? Variable::kGenericBit : 0), true));
  }
  if (tokens.accept("+")) instruction.immediate = tokens.integer();
  if (instruction.immediate != static_cast<int32_t>(instruction.immediate)) tokens.refuse("an offset has 32 bits");
  tokens.expect("]");
  end_operand();
}

void Decoder::vector(int count, void (Decoder::*element)(Type, Fit), Type type, Fit fit) {
  const bool braces = tokens.accept("{");
  allow(braces || count == 1);
  for (int n = 0; n < count; n++) (this->*element)(type, fit);
  if (!braces) return;
  tokens.expect("}");
  end_operand();
}

}  // namespace standin::ptx
