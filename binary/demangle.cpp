#include "binary/demangle.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "binary/rust_names.h"

namespace prof {
namespace {

constexpr size_t kNone = absl::string_view::npos;

bool IsIdentifierPart(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The size of the " const &" or the like that `text` starts with.
size_t QualifiersSize(absl::string_view text) {
  const size_t size = text.size();
  for (const char* qualifier : {" const", " volatile", " &&", " &"}) {
    absl::ConsumePrefix(&text, qualifier);
  }
  return size - text.size();
}

// Where the parameter list opens, or kNone.
size_t FindParameters(absl::string_view text) {
  size_t at = text.rfind(')');
  if (at == kNone || at + 1 + QualifiersSize(text.substr(at + 1)) != text.size()) return kNone;
  for (int depth = 0; at > 0; --at) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) return at;
  }
  return kNone;
}

bool IsOperatorAt(absl::string_view text, size_t at) {
  const bool starts_word = at == 0 || !IsIdentifierPart(text[at - 1]);
  text.remove_prefix(at);
  return starts_word && absl::ConsumePrefix(&text, "operator") && !text.empty() &&
         !IsIdentifierPart(text.front());
}

// Only a function template has a return type. It ends at the last space outside all brackets.
absl::string_view WithoutReturnType(absl::string_view name) {
  if (!absl::EndsWith(name, ">")) return name;
  size_t start = 0;
  int brackets = 0;
  int angles = 0;  // Counted outside brackets only: inside, they may be comparisons.
  for (size_t at = 0; at < name.size(); ++at) {
    const char c = name[at];
    const bool is_outside = brackets == 0 && angles == 0;
    if (is_outside && IsOperatorAt(name, at)) break;
    if (c == '(' || c == '{' || c == '[') ++brackets;
    if (c == ')' || c == '}' || c == ']') --brackets;
    if (c == '<' && brackets == 0) ++angles;
    if (c == '>' && brackets == 0) --angles;
    if (c == ' ' && is_outside) {
      // A lambda's name holds its enclosing function's: "A::f() const::{lambda()#1}".
      const absl::string_view rest = name.substr(at);
      if (!absl::StartsWith(rest.substr(QualifiersSize(rest)), "::")) start = at + 1;
    }
  }
  return name.substr(start);
}

}  // namespace

absl::string_view WithoutCloneSuffix(absl::string_view symbol) {
  for (size_t dot = symbol.find('.', 1); dot != kNone; dot = symbol.find('.', dot + 1)) {
    const absl::string_view rest = symbol.substr(dot + 1);
    const absl::string_view word = rest.substr(0, rest.find('.'));
    for (const char* suffix :
         {"cold", "part", "isra", "constprop", "lto_priv", "localalias", "llvm", "__uniq"}) {
      if (word == suffix) return symbol.substr(0, dot);
    }
  }
  return symbol;
}

FunctionName Demangle(absl::string_view symbol) {
  std::string plain(WithoutCloneSuffix(symbol));
  if (std::optional<std::string> rust = DemangleRust(plain)) return {*std::move(rust), "", true};
  if (!absl::StartsWith(plain, "_Z")) return {std::move(plain)};
  const std::unique_ptr<char, decltype(&free)> demangled(
      abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr), &free);
  if (demangled == nullptr) return {std::move(plain)};

  const absl::string_view text = demangled.get();
  const size_t parameters = FindParameters(text);
  if (parameters == kNone) return {std::string(text), "", true};
  absl::string_view name = text.substr(0, parameters);
  // Special names start with words, as in "virtual thunk to".
  if (plain[2] != 'T' && plain[2] != 'G') name = WithoutReturnType(name);
  return {std::string(name), std::string(text.substr(parameters)), true};
}

}  // namespace prof
