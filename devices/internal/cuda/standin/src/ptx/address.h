// Finds the memory that a load or a store reaches, and checks its bounds, its alignment and for races.
#pragma once

#include "warp.h"

namespace standin::ptx {

// The lanes whose addresses lie in one allocation or variable.
struct Place {
  Mask lanes;
  Space space;
  Row<uint64_t> hosts;  // where the bytes are; any other lane has the address of one of these
};

// The address is the operand plus the instruction's immediate.
Row<uint64_t> addresses_of(const Warp& warp, const Instruction& i, Operand base);

// Gives the place of the first of the lanes, which is nearly always that of them all.
Place locate(Warp& warp, const Instruction& i, const Row<uint64_t>& addresses, Mask lanes, int bytes, bool write);

}  // namespace standin::ptx
