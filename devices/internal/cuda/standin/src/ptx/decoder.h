// Turns the text of one instruction into an Instruction.
//
// Each mnemonic has a rule, in the table of one of the files of instructions. A rule takes the modifiers that it
// knows, reads the operands in order, and picks a handler. A modifier that is left over fails the load.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "module.h"
#include "tokens.h"

namespace standin::ptx {

class Decoder;
class Symbols;

struct Rule {
  std::string_view mnemonic;
  void (*decode)(Decoder&);
};

// A mnemonic with a float type is looked up in float_rules and approximate_rules first.
extern const std::span<const Rule> integer_rules, bit_rules, float_rules, approximate_rules, predicate_rules,
    convert_rules, transfer_rules, control_rules;

// Reads a number, and gives its bits as the type.
uint64_t literal(Tokens& tokens, Type type);

class Decoder {
 public:
  // Loads, stores and conversions may keep a value in a register that is wider than its type.
  enum class Fit { kExact, kOrWider };

  Decoder(Tokens& tokens, Symbols& symbols) : tokens(tokens), symbols(symbols) {}

  // Reads the rest of the instruction that starts with the word.
  Instruction decode(std::string_view word);

  bool take(std::string_view modifier);

  // Takes whichever of the modifiers is there, and gives its place in the list, or -1.
  int take_one_of(std::initializer_list<std::string_view> modifiers);

  // Takes the first type that is left.
  Type take_type();

  // These take .rn and the like, or .rni and the like, and say whether there was one.
  bool take_rounding();
  bool take_integer_rounding();

  // Refuses a module whose .target or .version is older.
  void needs(int target, int version) const;

  // Refuses the instruction unless the condition holds.
  void allow(bool condition) const;

  // These read the next operand.
  void destination(Type type, Fit fit = Fit::kExact);
  void source(Type type, Fit fit = Fit::kExact);
  void address();

  // Reads "a" for a count of 1, and else "{a, b, ...}".
  void vector(int count, void (Decoder::*element)(Type, Fit), Type type, Fit fit);

  void add(Operand operand) { instruction.operands.at(operands_++) = operand; }

  Tokens& tokens;
  Symbols& symbols;
  Instruction instruction;

 private:
  void split(std::string_view opcode);
  const Rule& find_rule(std::string_view mnemonic) const;
  Operand named(std::string_view name, Type type, Fit fit);
  void end_operand();

  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  size_t operands_ = 0;
};

}  // namespace standin::ptx
