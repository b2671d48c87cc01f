// The approximate instructions. Each errs as far as the PTX ISA allows, by an amount that depends only on its inputs,
// so no kernel can rely on more than a card promises. For inputs of zero, infinity and NaN they are exact.
#pragma once

#include "decoder.h"

namespace standin::ptx {

// These share their mnemonics with exact instructions, whose rules call them.
void approximate_div(Decoder& d);
void approximate_full_div(Decoder& d);
void approximate_rcp(Decoder& d);
void approximate_sqrt(Decoder& d);

}  // namespace standin::ptx
