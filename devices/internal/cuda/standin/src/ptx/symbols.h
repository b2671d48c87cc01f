// The names that are in scope while a module is parsed, and the rows of the function at hand.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "module.h"
#include "tokens.h"

namespace standin::ptx {

// Reads a type's name, without its dot.
std::optional<Type> type_named(std::string_view name);

struct Register {
  Operand operand;
  Type type;
};

class Symbols {
 public:
  Symbols(Module& module, const Tokens& tokens) : module_(module), tokens_(tokens), scopes_(1) {}

  const Module& module() const { return module_; }
  Function& function() const { return *module_.functions.back(); }

  void begin_function();
  void end_function();
  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }

  // A count declares the numbered registers name0, name1 and so on.
  void declare_register(std::string_view name, Type type, std::optional<uint32_t> count);
  int declare_variable(std::string_view name, Space space, uint64_t bytes, uint64_t alignment);
  void declare_label(std::string_view name);

  std::optional<Register> find_register(std::string_view name);
  int variable(std::string_view name) const;
  const Function& callee(std::string_view name) const;

  // Makes the function's next instruction branch to a label, which may come later.
  void branch_to(std::string_view label);

  void note_opcode(std::string_view opcode);

  Operand constant(uint64_t bits, bool wide);
  Operand new_rows(bool wide, uint32_t count = 1);

 private:
  template <typename T>
  using Names = std::unordered_map<std::string_view, T>;

  struct Numbered {
    Register first;
    uint32_t count;
  };

  struct Scope {
    Names<Register> registers;
    Names<Numbered> numbered;
    Names<int> variables;
  };

  struct Branch {
    size_t instruction;
    std::string_view label;
  };

  std::optional<Register> find_special(std::string_view name);
  uint32_t reserve(Space space, uint32_t bytes);
  void check_new(bool is_new, std::string_view name) const;

  Module& module_;
  const Tokens& tokens_;
  std::vector<Scope> scopes_;
  std::unordered_set<std::string_view> opcodes_;

  Names<size_t> labels_;
  std::vector<Branch> branches_;
  std::unordered_map<uint64_t, Operand> constants_[2];  // by width
  uint32_t shared_bytes_ = 0;
};

}  // namespace standin::ptx
