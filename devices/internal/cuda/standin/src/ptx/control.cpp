// Branches, calls, barriers, and the exchanges between the lanes of a warp. Warp::follow does their waiting.
#include <algorithm>

#include "block.h"
#include "decoder.h"
#include "symbols.h"

namespace standin::ptx {
namespace {

void bra(Decoder& d) {
  d.instruction.flow = Flow::kBranch;
  d.instruction.uniform = d.take("uni");
  d.symbols.branch_to(d.tokens.next());
}

void ret(Decoder& d) { d.instruction.flow = Flow::kReturn; }

void exit(Decoder& d) {
  d.allow(d.symbols.function().is_kernel);
  ret(d);
}

// Only barrier 0 of the whole block, and only in a kernel's own body.
void bar(Decoder& d) {
  d.allow(d.take("sync") && d.symbols.function().is_kernel);
  d.instruction.flow = Flow::kBarrier;
  d.tokens.expect("0");
}

void barrier(Decoder& d) {
  d.take("aligned");
  bar(d);
}

void copy_variables(const Warp& warp, const std::vector<int>& to, const std::vector<int>& from) {
  const Module& module = warp.block().module;
  for_lanes(warp.active(), [&](int lane) {
    char* local = warp.block().storage.local.data() + size_t{module.local_bytes} * (warp.first_thread() + lane);
    for (size_t n = 0; n < to.size(); n++) {
      const Variable &target = module.variables[to[n]], &source = module.variables[from[n]];
      std::memcpy(local + target.offset, local + source.offset, target.bytes);
    }
  });
}

// The callee runs to its end, as a warp of its own.
void run_call(Warp& warp, const Instruction& i) {
  Block& block = warp.block();
  const Call& call = warp.function().calls[i.immediate];
  if (block.storage.callees.size() == block.call_depth) block.storage.callees.emplace_back();
  Warp& callee = block.storage.callees[block.call_depth++];
  copy_variables(warp, call.callee->params, call.arguments);
  callee.start(block, *call.callee, warp.first_thread(), warp.active());
  callee.run();
  copy_variables(warp, call.results, call.callee->results);
  block.call_depth--;
}

std::vector<int> variable_list(Decoder& d) {
  std::vector<int> list;
  d.tokens.expect("(");
  while (!d.tokens.accept(")")) {
    if (!list.empty()) d.tokens.expect(",");
    list.push_back(d.symbols.variable(d.tokens.next()));
  }
  return list;
}

void call(Decoder& d) {
  d.take("uni");
  Call made{};
  if (d.tokens.peek() == "(") {
    made.results = variable_list(d);
    d.tokens.expect(",");
  }
  made.callee = &d.symbols.callee(d.tokens.next());
  if (d.tokens.accept(",")) made.arguments = variable_list(d);
  const auto alike = [&variables = d.symbols.module().variables](int ours, int theirs) {
    return variables[ours].space == Space::kLocal && variables[ours].bytes == variables[theirs].bytes;
  };
  if (!std::ranges::equal(made.arguments, made.callee->params, alike) ||
      !std::ranges::equal(made.results, made.callee->results, alike)) {
    d.tokens.refuse("the call does not match " + made.callee->name);
  }
  d.instruction.run = run_call;
  d.instruction.immediate = d.symbols.function().calls.size();
  d.symbols.function().calls.push_back(made);
}

// Reads the mask of lanes that ends an exchange, and makes it the first operand.
void end_exchange(Decoder& d, int operands_before) {
  d.allow(d.take("sync") && d.instruction.immediate >= 0 && d.symbols.function().is_kernel);
  d.source(kB32);
  auto& operands = d.instruction.operands;
  std::rotate(operands.begin(), operands.begin() + operands_before, operands.begin() + operands_before + 1);
  d.instruction.flow = Flow::kExchange;
}

enum Shuffle { kUp, kDown, kButterfly, kIndex };

// A lane whose source is out of range keeps its own value. The value of a lane that takes no part is undefined.
void run_shuffle(Warp& warp, const Instruction& i) {
  const auto [members, to, to_in_range, from, distances, limits] = i.operands;
  const Mask readable = warp.active() & warp.defined(from);
  Row<uint32_t> results{};
  Mask in_range = 0, defined = 0;
  for (int lane = 0; lane < kLanes; lane++) {
    const int distance = warp.read<int>(distances)[lane] & 31, limit = warp.read<int>(limits)[lane];
    const int segment = limit >> 8 & 31, first = lane & segment, bound = first | (limit & 31 & ~segment);
    const int wanted[] = {lane - distance, lane + distance, lane ^ distance, first | (distance & ~segment)};
    const bool inside = i.immediate == kUp ? wanted[kUp] >= bound : wanted[i.immediate] <= bound;
    const int source = inside ? wanted[i.immediate] : lane;
    results[lane] = warp.read<uint32_t>(from)[source];
    in_range |= Mask{inside} << lane;
    defined |= Mask{has(readable, source)} << lane;
  }
  const Mask known = warp.defined(distances) & warp.defined(limits);
  warp.write(to, results, defined & known);
  warp.write_predicate(to_in_range, in_range, known);
}

void shfl(Decoder& d) {
  d.instruction.run = run_shuffle;
  d.instruction.immediate = d.take_one_of({"up", "down", "bfly", "idx"});
  d.allow(d.take_type() == kB32);
  d.destination(kB32);
  if (d.tokens.accept("|")) {
    d.destination(kPredicate);
  } else {
    d.add(d.symbols.new_rows(false));
  }
  for (int n = 0; n < 3; n++) d.source(kB32);
  end_exchange(d, 5);
}

enum Vote { kAll, kAny, kUniform, kBallot };

void run_vote(Warp& warp, const Instruction& i) {
  const Operand to = i.operands[1], from = i.operands[2];
  const Mask voters = warp.active(), ayes = warp.predicate(from) & voters;
  const Mask defined = voters & ~warp.defined(from) ? 0 : kAllLanes;
  if (i.immediate == kBallot) {
    Row<Mask> ballots;
    std::ranges::fill(ballots.at, ayes);
    return warp.write(to, ballots, defined);
  }
  const bool outcomes[] = {ayes == voters, ayes != 0, ayes == voters || ayes == 0};
  warp.write_predicate(to, outcomes[i.immediate] ? kAllLanes : 0, defined);
}

void vote(Decoder& d) {
  d.instruction.run = run_vote;
  d.instruction.immediate = d.take_one_of({"all", "any", "uni", "ballot"});
  const Type type = d.take_type();
  d.allow(type == (d.instruction.immediate == kBallot ? kB32 : kPredicate));
  d.destination(type);
  d.source(kPredicate);
  end_exchange(d, 2);
}

constexpr Rule kRules[] = {
    {"bra", bra}, {"ret", ret},         {"exit", exit}, {"call", call},
    {"bar", bar}, {"barrier", barrier}, {"shfl", shfl}, {"vote", vote},
};

}  // namespace

constinit const std::span<const Rule> control_rules = kRules;

}  // namespace standin::ptx
