// Reads a module's directives and declarations. The decoder reads its instructions.
#pragma once

#include "module.h"

namespace standin::ptx {

// Throws a Failure that names the line of anything that it does not know.
std::shared_ptr<const Module> parse(std::string text);

}  // namespace standin::ptx
