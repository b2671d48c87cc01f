#include "parser.h"

#include <cstdio>
#include <cstring>

#include "decoder.h"
#include "symbols.h"

namespace standin::ptx {
namespace {

// For each target, the version of PTX that brought it.
constexpr std::pair<int, int> kTargets[] = {{70, 60}, {75, 63}, {80, 70}, {86, 71}, {89, 78}, {90, 78}};

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), tokens_(module.text), symbols_(module, tokens_) {}

  void parse() {
    header();
    while (!tokens_.peek().empty()) {
      tokens_.accept(".visible");
      const std::string_view directive = tokens_.next();
      if (directive == ".entry" || directive == ".func") {
        function(directive == ".entry");
      } else if (directive == ".global") {
        initializer(variable(Space::kGlobal));
      } else if (directive == ".shared") {
        variable(Space::kShared);
        tokens_.expect(";");
      } else {
        unknown(directive);
      }
    }
  }

 private:
  struct Declared {
    int index;
    Type type;
  };

  [[noreturn]] void unknown(std::string_view directive) const {
    tokens_.refuse("unknown directive '" + std::string(directive) + "'");
  }

  void header() {
    int major = 0, minor = 0;
    tokens_.expect(".version");
    if (std::sscanf(std::string(tokens_.next()).c_str(), "%d.%d", &major, &minor) != 2) tokens_.refuse("bad version");
    module_.version = 10 * major + minor;
    tokens_.expect(".target");
    const std::string name(tokens_.next());
    for (const auto& [target, since] : kTargets) {
      if (name == "sm_" + std::to_string(target) && module_.version >= since) module_.target = target;
    }
    if (module_.target == 0) tokens_.refuse("this .version has no target " + name);
    tokens_.expect(".address_size");
    tokens_.expect("64");
  }

  Type type() {
    const std::string_view word = tokens_.next();
    const auto named = word.starts_with('.') ? type_named(word.substr(1)) : std::nullopt;
    if (!named) tokens_.refuse("unknown type '" + std::string(word) + "'");
    return *named;
  }

  // Reads "{.align n} .type name{[count]}".
  Declared variable(Space space) {
    const uint64_t alignment = tokens_.accept(".align") ? tokens_.integer() : 0;
    const Type element = type();
    const std::string_view name = tokens_.next();
    uint64_t bytes = element.bits / 8;
    if (tokens_.accept("[")) {
      bytes *= tokens_.integer();
      tokens_.expect("]");
    }
    return {symbols_.declare_variable(name, space, bytes, alignment ? alignment : element.bits / 8), element};
  }

  void initializer(Declared declared) {
    if (tokens_.accept("=")) {
      const Variable& global = module_.variables[declared.index];
      const bool list = tokens_.accept("{");
      const size_t size = declared.type.bits / 8;
      size_t at = 0;
      do {
        const uint64_t bits = literal(tokens_, declared.type);
        if (at + size > global.bytes) tokens_.refuse("there are too many values");
        std::memcpy(&module_.globals[global.offset + at], &bits, size);
        at += size;
      } while (list && tokens_.accept(","));
      if (list) tokens_.expect("}");
    }
    tokens_.expect(";");
  }

  std::vector<int> parameters(Space space) {
    std::vector<int> list;
    if (!tokens_.accept("(")) return list;
    while (!tokens_.accept(")")) {
      if (!list.empty()) tokens_.expect(",");
      tokens_.expect(".param");
      list.push_back(variable(space).index);
    }
    return list;
  }

  unsigned threads() {
    unsigned product = tokens_.integer();
    while (tokens_.accept(",")) product *= tokens_.integer();
    if (product - 1 >= kMostThreads) tokens_.refuse("a block has 1 to 1024 threads");
    return product;
  }

  void function(bool is_kernel) {
    symbols_.begin_function();
    Function& f = symbols_.function();
    f.is_kernel = is_kernel;
    if (!is_kernel) f.results = parameters(Space::kLocal);
    f.name = tokens_.next();
    f.params = parameters(is_kernel ? Space::kParam : Space::kLocal);
    while (!tokens_.accept("{")) {
      const std::string_view directive = tokens_.next();
      if (directive == ".maxntid") {
        f.most_threads = threads();
      } else if (directive == ".reqntid") {
        f.fewest_threads = f.most_threads = threads();
      } else if (directive == ".minnctapersm" || directive == ".maxnreg") {
        tokens_.integer();  // advice for the assembler
      } else {
        unknown(directive);
      }
    }
    statements();
    f.code.push_back({.flow = Flow::kReturn, .line = tokens_.line()});
    symbols_.end_function();
  }

  // Reads up to a closing brace.
  void statements() {
    while (!tokens_.accept("}")) {
      if (tokens_.accept("{")) {
        symbols_.open_scope();
        statements();
        symbols_.close_scope();
      } else if (tokens_.peek().starts_with('.')) {
        declaration(tokens_.next());
        tokens_.expect(";");
      } else if (const std::string_view word = tokens_.next(); tokens_.accept(":")) {
        symbols_.declare_label(word);
      } else {
        symbols_.function().code.push_back(Decoder(tokens_, symbols_).decode(word));
      }
    }
  }

  void declaration(std::string_view directive) {
    if (directive == ".reg") {
      registers();
    } else if (directive == ".shared") {
      variable(Space::kShared);
    } else if (directive == ".local" || directive == ".param") {
      variable(Space::kLocal);
    } else if (directive == ".pragma") {
      tokens_.expect("\"nounroll\"");
    } else {
      unknown(directive);
    }
  }

  void registers() {
    const Type each = type();
    do {
      const std::string_view name = tokens_.next();
      std::optional<uint32_t> count;
      if (tokens_.accept("<")) {
        count = tokens_.integer();
        tokens_.expect(">");
      }
      symbols_.declare_register(name, each, count);
    } while (tokens_.accept(","));
  }

  Module& module_;
  Tokens tokens_;
  Symbols symbols_;
};

}  // namespace

std::shared_ptr<const Module> parse(std::string text) {
  const auto module = std::make_shared<Module>();
  module->text = std::move(text);
  Parser(*module).parse();
  return module;
}

}  // namespace standin::ptx
