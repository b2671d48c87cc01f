// The instructions that make and use predicates. A predicate is one mask for the whole warp.
#pragma once

#include "decoder.h"

namespace standin::ptx {

enum class Logic { kAnd, kOr, kXor, kNot, kMove };

// Reads the operands of and.pred and the like.
void predicate_logic(Decoder& d, Logic logic);

}  // namespace standin::ptx
