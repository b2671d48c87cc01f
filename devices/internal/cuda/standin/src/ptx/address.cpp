#include "address.h"

#include <algorithm>

#include "../memory.h"
#include "block.h"

namespace standin::ptx {
namespace {

// An allocation or a variable.
struct Region {
  Space space;
  uint64_t start, bytes;
  uintptr_t host;
  bool is_variable;
};

[[noreturn]] void illegal(const std::string& finding) { throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS, finding}; }

const char* storage_of(const Block& block, Space space) {
  switch (space) {
    case Space::kShared: return block.storage.shared.data();
    case Space::kLocal: return block.storage.local.data();
    case Space::kParam: return block.launch.params.data();
    default: return block.module.globals.data();
  }
}

Region variable_around(const Block& block, Space space, uint64_t address, int bytes, bool write) {
  const bool generic = space == Space::kGeneric || space == Space::kGlobal;
  const uint64_t generic_bit = generic ? Variable::kGenericBit : 0;
  const uint64_t index = ((address - generic_bit) >> Variable::kWindowBits) - 1;
  if (index >= block.module.variables.size()) {
    illegal(generic ? "out of bounds: an address that is not the device's" : "out of bounds: no variable is there");
  }
  const Variable& variable = block.module.variables[index];
  if (space != Space::kGeneric && space != variable.space) illegal(variable.name + " is in another state space");
  if (write && (variable.space == Space::kParam || variable.space == Space::kGlobal)) {
    illegal("a write to " + variable.name + ", which is read-only");
  }
  const uint64_t start = variable.address | generic_bit;
  if (address < start || address - start + bytes > variable.bytes) {
    illegal("out of bounds: a " + std::string(write ? "write" : "read") + " of " + std::to_string(bytes) +
            " bytes at offset " + std::to_string(static_cast<int64_t>(address - start)) + " of " + variable.name +
            ", which has " + std::to_string(variable.bytes));
  }
  const auto host = reinterpret_cast<uintptr_t>(storage_of(block, variable.space) + variable.offset);
  return {variable.space, start, variable.bytes, host, true};
}

Region region_around(const Block& block, Space space, uint64_t address, int bytes, bool write) {
  const bool may_be_global = space == Space::kGeneric || space == Space::kGlobal;
  const uintptr_t host = may_be_global ? translate(address) : address;
  if (host == address) return variable_around(block, space, address, bytes, write);
  const Extent extent = extent_around(host, bytes, write ? Access::kWrite : Access::kRead);
  return {Space::kGlobal, address - (host - extent.start), extent.bytes, extent.start, false};
}

// What a sampled block uses in place of global memory. It reads about 1 in any float type, because a zero would make
// the optimizer's update skip its work.
uintptr_t decoy(bool write) {
  alignas(16) static const uint32_t ones[] = {0x3f803f80, 0x3f803f80, 0x3f803f80, 0x3f803f80};
  alignas(16) static uint32_t sink[4];
  return reinterpret_cast<uintptr_t>(write ? sink : ones);
}

}  // namespace

Row<uint64_t> addresses_of(const Warp& warp, const Instruction& i, Operand base) {
  warp.require_defined(base, warp.active(), "an address");
  Row<uint64_t> addresses = warp.read_wide(base);
  const uint64_t offset = i.immediate, width = base.wide ? UINT64_MAX : UINT32_MAX;
  for (uint64_t& address : addresses.at) address = (address + offset) & width;
  return addresses;
}

Place locate(Warp& warp, const Instruction& i, const Row<uint64_t>& addresses, Mask lanes, int bytes, bool write) {
  Block& block = warp.block();
  const uint64_t leader = addresses[std::countr_zero(lanes)];
  const Region region = region_around(block, i.space, leader, bytes, write);
  const uint64_t last = region.bytes - bytes;

  Place place;
  place.space = region.space;
  uint64_t inside = 0, all_bits = 0;
  for (uint64_t lane = 0; lane < kLanes; lane++) {
    const uint64_t here = (uint64_t{lanes} >> lane) & (addresses.at[lane] - region.start <= last);
    const uint64_t address = leader ^ ((leader ^ addresses.at[lane]) & -here);
    inside |= here << lane;
    all_bits |= address;
    place.hosts.at[lane] = address - region.start + region.host;
  }
  place.lanes = inside;
  if (all_bits & (bytes - 1)) {
    throw Failure{CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access of " + std::to_string(bytes) + " bytes"};
  }

  const auto kind = write ? Accesses::kWrite : i.non_coherent ? Accesses::kNonCoherentRead : Accesses::kRead;
  if (!region.is_variable) {
    (write ? block.counts.stored : block.counts.loaded) += bytes * std::popcount(place.lanes);
    block.storage.global_shadow.record({kind, "global", place.hosts, bytes, place.lanes, warp.first_thread()},
                                       block.timeline);
    if (block.sampled) std::ranges::fill(place.hosts.at, decoy(write));
  } else if (region.space == Space::kShared) {
    Row<uint64_t> own{};  // the same for a generic address as for a shared one
    for (int lane = 0; lane < kLanes; lane++) own[lane] = addresses[lane] & ~Variable::kGenericBit;
    block.storage.shared_shadow.record({kind, "shared", own, bytes, place.lanes, warp.first_thread()}, block.timeline);
  } else if (region.space == Space::kLocal) {
    const uint64_t each = block.module.local_bytes;
    for_lanes(place.lanes, [&](int lane) { place.hosts[lane] += (warp.first_thread() + lane) * each; });
  }
  return place;
}

}  // namespace standin::ptx
