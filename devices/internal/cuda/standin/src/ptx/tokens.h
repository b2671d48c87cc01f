// Splits PTX into words and punctuation. A word keeps its dots, as in ld.global.f32 or %tid.x.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace standin::ptx {

// Names a line of a module for a finding: "line 12 (ret;)".
std::string quote_line(std::string_view text, int line);

class Tokens {
 public:
  explicit Tokens(std::string_view text);

  // The next token, which is empty at the end.
  std::string_view peek() const { return token_; }
  std::string_view next();

  // These take the next token if it is the given one.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  bool at_number() const;
  uint64_t integer();

  // The line of the last token that was taken.
  int line() const { return taken_line_; }

  // These fail the module's load with a finding.
  [[noreturn]] void refuse(const std::string& reason) const { refuse(taken_line_, reason); }
  [[noreturn]] void refuse(int line, const std::string& reason) const;

 private:
  void skip_space();

  std::string_view text_, rest_, token_;
  int line_ = 1, taken_line_ = 1;
};

}  // namespace standin::ptx
