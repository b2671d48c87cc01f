#include "symbols.h"

#include <bit>
#include <charconv>

namespace standin::ptx {
namespace {

constexpr uint32_t kMostSharedBytes = 48 << 10, kMostParamBytes = 4096, kMostRows = 1 << 20;
constexpr uint64_t kWindow = 1 << Variable::kWindowBits;

// A form is a mnemonic with its modifiers. Where the type only gives a size, as in ld.f32 or mov.u32, it becomes .b32.
std::string form_of(std::string_view opcode) {
  std::string form(opcode);
  const std::string_view mnemonic = opcode.substr(0, opcode.find('.'));
  if (mnemonic != "ld" && mnemonic != "st" && mnemonic != "mov" && mnemonic != "selp") return form;
  char& kind = form[form.rfind('.') + 1];
  if (kind == 'u' || kind == 'f' || (kind == 's' && mnemonic != "ld")) kind = 'b';
  return form;
}

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  if (name == "pred") return kPredicate;
  const size_t kind = name.empty() ? name.npos : std::string_view("busf").find(name[0]);
  if (kind == name.npos || name == "f8") return std::nullopt;
  uint8_t bits = 8;
  for (const std::string_view width : {"8", "16", "32", "64"}) {
    if (name.substr(1) == width) return Type{static_cast<Type::Kind>(kind), bits};
    bits *= 2;
  }
  return std::nullopt;
}

void Symbols::begin_function() {
  module_.functions.push_back(std::make_unique<Function>());
  open_scope();
  labels_.clear();
  branches_.clear();
  for (auto& constants : constants_) constants.clear();
  shared_bytes_ = 0;
}

void Symbols::end_function() {
  for (const auto& [index, label] : branches_) {
    Instruction& branch = function().code[index];
    if (!labels_.contains(label)) tokens_.refuse(branch.line, "there is no label " + std::string(label));
    branch.immediate = labels_[label];
  }
  close_scope();
}

void Symbols::check_new(bool is_new, std::string_view name) const {
  if (!is_new) tokens_.refuse(std::string(name) + " is declared twice");
}

Operand Symbols::new_rows(bool wide, uint32_t count) {
  if (count > kMostRows || function().rows > kMostRows) tokens_.refuse("there are too many registers");
  const Operand first{function().rows, wide};
  function().rows += count << wide;
  return first;
}

void Symbols::declare_register(std::string_view name, Type type, std::optional<uint32_t> count) {
  const Register first{new_rows(type.bits == 64, count.value_or(1)), type};
  Scope& scope = scopes_.back();
  check_new(count ? scope.numbered.emplace(name, Numbered{first, *count}).second
                  : scope.registers.emplace(name, first).second,
            name);
}

uint32_t Symbols::reserve(Space space, uint32_t bytes) {
  const auto grow = [bytes](uint32_t& used) { return (used += bytes) - bytes; };
  switch (space) {
    case Space::kShared:
      if ((shared_bytes_ += bytes) > kMostSharedBytes) tokens_.refuse("a block has 48 KiB of shared memory");
      return grow(module_.shared_bytes);
    case Space::kParam:
      if (function().param_bytes + bytes > kMostParamBytes) tokens_.refuse("a kernel has 4 KiB of parameters");
      return grow(function().param_bytes);
    case Space::kLocal: return grow(module_.local_bytes);
    default: module_.globals.append(bytes, 0); return module_.globals.size() - bytes;
  }
}

int Symbols::declare_variable(std::string_view name, Space space, uint64_t bytes, uint64_t alignment) {
  const int index = module_.variables.size();
  if (!std::has_single_bit(alignment)) tokens_.refuse("an alignment is a power of two");
  if (bytes > kWindow / 2 || alignment > kWindow / 4) tokens_.refuse("the variable is too large");
  uint64_t address = (index + 1) * kWindow + alignment;
  if (address > UINT32_MAX) tokens_.refuse("there are too many variables");
  if (space == Space::kGlobal) address |= Variable::kGenericBit;
  module_.variables.push_back({std::string(name), space, static_cast<uint32_t>(bytes), reserve(space, bytes), address});
  check_new(scopes_.back().variables.emplace(name, index).second, name);
  return index;
}

void Symbols::declare_label(std::string_view name) {
  check_new(labels_.emplace(name, function().code.size()).second, name);
}

void Symbols::branch_to(std::string_view label) { branches_.push_back({function().code.size(), label}); }

std::optional<Register> Symbols::find_register(std::string_view name) {
  const std::string_view prefix = name.substr(0, name.find_last_not_of("0123456789") + 1);
  uint32_t number = UINT32_MAX;
  std::from_chars(prefix.end(), name.end(), number);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->numbered.find(prefix); found != scope->numbered.end()) {
      auto [reg, count] = found->second;
      reg.operand.row += number << reg.operand.wide;
      if (number < count) return reg;
    }
    if (const auto found = scope->registers.find(name); found != scope->registers.end()) return found->second;
  }
  return find_special(name);
}

std::optional<Register> Symbols::find_special(std::string_view name) {
  static const Names<Special> specials = {
      {"%tid.x", {Special::kThread, 0}},    {"%ntid.x", {Special::kThreads, 0}},  {"%laneid", {Special::kLane, 0}},
      {"%ctaid.x", {Special::kBlock, 0}},   {"%ctaid.y", {Special::kBlock, 1}},   {"%ctaid.z", {Special::kBlock, 2}},
      {"%nctaid.x", {Special::kBlocks, 0}}, {"%nctaid.y", {Special::kBlocks, 1}}, {"%nctaid.z", {Special::kBlocks, 2}},
  };
  const auto found = specials.find(name);
  if (found == specials.end()) return std::nullopt;
  Special& special = function().specials.emplace_back(found->second);
  special.operand = new_rows(false);
  return scopes_.back().registers[name] = {special.operand, kU32};
}

int Symbols::variable(std::string_view name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->variables.find(name); found != scope->variables.end()) return found->second;
  }
  tokens_.refuse("'" + std::string(name) + "' is not declared");
}

// A function must be whole before it is called. That rules out recursion, so its variables can have fixed places.
const Function& Symbols::callee(std::string_view name) const {
  for (const auto& other : module_.functions) {
    if (other->name == name && !other->is_kernel && other.get() != &function()) return *other;
  }
  tokens_.refuse("no function " + std::string(name) + " is defined above");
}

void Symbols::note_opcode(std::string_view opcode) {
  if (opcodes_.insert(opcode).second) module_.forms.insert(form_of(opcode));
}

Operand Symbols::constant(uint64_t bits, bool wide) {
  const auto [found, is_new] = constants_[wide].try_emplace(bits);
  if (is_new) function().constants.push_back({found->second = new_rows(wide), bits});
  return found->second;
}

}  // namespace standin::ptx
