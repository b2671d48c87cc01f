// A PTX module, decoded for the interpreter.
//
// The interpreter runs one instruction for all 32 lanes of a warp at a time. Every operand is a row of 32 values in
// the warp's register file: constants and special registers are rows too, filled in when the warp starts.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace standin::ptx {

constexpr int kLanes = 32;
constexpr unsigned kMostThreads = 1024;

// One bit for each lane of a warp.
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{};

struct Type {
  enum Kind : uint8_t { kBits, kUnsigned, kSigned, kFloat, kPredicate } kind;
  uint8_t bits;

  bool operator==(const Type&) const = default;
  bool is_integer() const { return kind == kUnsigned || kind == kSigned; }
};

constexpr Type kPredicate{Type::kPredicate, 1}, kB16{Type::kBits, 16}, kB32{Type::kBits, 32}, kB64{Type::kBits, 64},
    kU32{Type::kUnsigned, 32}, kF32{Type::kFloat, 32};

// kParam holds a kernel's parameters. Those of a call are local, since each thread has its own.
enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kParam };

// A variable in memory. Each has a window of addresses to itself, so an index past its end reaches no other.
struct Variable {
  static constexpr int kWindowBits = 18;
  static constexpr uint64_t kGenericBit = 1ULL << 40;  // set in a variable's generic or global address

  std::string name;
  Space space;
  uint32_t bytes;
  uint32_t offset;   // in the storage of its space
  uint64_t address;  // in its own space, and aligned no better than it was declared
};

struct Operand {
  uint32_t row = 0;
  bool wide = false;     // of 64 bits, and so in two rows
  bool negated = false;  // of a predicate
};

// The order is that of the x86's control register.
enum class Rounding : uint8_t { kNearest, kDown, kUp, kZero };

enum class Flow : uint8_t {
  kNext,
  kBranch,
  kReturn,
  kBarrier,
  kExchange,  // waits for the lanes that its first operand names
};

class Warp;
struct Instruction;
struct Function;
using Handler = void (*)(Warp&, const Instruction&);

struct Instruction {
  Handler run = nullptr;
  Flow flow = Flow::kNext;
  bool guarded = false;
  Operand guard{};
  std::array<Operand, 6> operands{};
  int64_t immediate = 0;  // an address's offset, a branch's target, or a choice among a handler's variants
  Type type{}, source_type{};
  Space space = Space::kGeneric;
  Rounding rounding = Rounding::kNearest;
  bool flush = false, saturate = false, non_coherent = false, uniform = false;
  int line = 0;
  Handler inner = nullptr;  // what run wraps, if it only sets the rounding and flushing
};

struct Call {
  const Function* callee;
  std::vector<int> arguments, results;  // variables
};

struct Constant {
  Operand operand;
  uint64_t bits;
};

struct Special {
  enum Kind { kThread, kLane, kThreads, kBlock, kBlocks } kind;
  int axis;
  Operand operand{};
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<int> params, results;  // variables
  uint32_t param_bytes = 0;
  unsigned fewest_threads = 1, most_threads = kMostThreads;

  uint32_t rows = 0;
  std::vector<Constant> constants;
  std::vector<Special> specials;
  std::vector<Instruction> code;
  std::vector<Call> calls;
};

struct Module {
  std::string text;
  int version = 0, target = 0;  // as 10·major + minor
  std::vector<Variable> variables;
  std::set<std::string> forms;  // of its instructions, such as "ld.global.v4.b32"
  std::string globals;          // the values of the global variables, which are read-only here
  uint32_t shared_bytes = 0, local_bytes = 0;
  std::vector<std::unique_ptr<Function>> functions;
};

}  // namespace standin::ptx
