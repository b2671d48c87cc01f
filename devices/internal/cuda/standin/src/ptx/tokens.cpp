#include "tokens.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "../failure.h"

namespace standin::ptx {
namespace {

bool in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.' ||
         c == '%' || c == '$';
}

size_t token_length(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == '"') return std::min(text.find('"', 1), text.size() - 1) + 1;
  size_t length = 0;
  while (length < text.size()) {
    if (in_word(text[length])) {
      length++;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return std::max<size_t>(length, 1);
}

}  // namespace

std::string quote_line(std::string_view text, int line) {
  for (int n = 1; n < line; n++) text.remove_prefix(text.find('\n') + 1);
  std::string words;
  for (const char c : text.substr(0, text.find('\n'))) {
    if (!std::isspace(c)) {
      words += c;
    } else if (!words.empty() && words.back() != ' ') {
      words += ' ';
    }
  }
  return "line " + std::to_string(line) + " (" + words + ")";
}

Tokens::Tokens(std::string_view text) : text_(text), rest_(text) { next(); }

void Tokens::skip_space() {
  while (!rest_.empty()) {
    if (rest_.starts_with("//")) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else if (std::isspace(rest_[0])) {
      line_ += rest_[0] == '\n';
      rest_.remove_prefix(1);
    } else {
      return;
    }
  }
}

std::string_view Tokens::next() {
  const std::string_view taken = token_;
  taken_line_ = line_;
  skip_space();
  token_ = rest_.substr(0, token_length(rest_));
  rest_.remove_prefix(token_.size());
  return taken;
}

bool Tokens::accept(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) refuse("expected '" + std::string(token) + "', not '" + std::string(token_) + "'");
}

bool Tokens::at_number() const { return token_ == "-" || (!token_.empty() && std::isdigit(token_[0])); }

uint64_t Tokens::integer() {
  const bool negative = accept("-");
  const std::string_view token = next();
  std::string_view digits = token.substr(0, token.size() - token.ends_with('U'));
  const int base = digits.starts_with("0x") || digits.starts_with("0X") ? 16 : digits.starts_with('0') ? 8 : 10;
  if (base == 16) digits.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end()) refuse("'" + std::string(token) + "' is not an integer");
  return negative ? -value : value;
}

void Tokens::refuse(int line, const std::string& reason) const {
  throw Failure{CUDA_ERROR_INVALID_PTX, reason + ", at " + quote_line(text_, line)};
}

}  // namespace standin::ptx
