#include "binary/rust_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace prof {
namespace {

constexpr size_t kMaxNameSize = 16 << 10;

// Nothing unless `text` starts with a number of at most six digits. A leading zero stands alone.
std::optional<size_t> TakeDecimal(absl::string_view& text) {
  const size_t digits = absl::StartsWith(text, "0") ? 1 : text.find_first_not_of("0123456789");
  size_t number = 0;
  if (digits > 6 || !absl::SimpleAtoi(text.substr(0, digits), &number)) return std::nullopt;
  text.remove_prefix(digits);
  return number;
}

bool IsHash(absl::string_view part) {
  return part.size() == 17 && part[0] == 'h' &&
         std::all_of(part.begin() + 1, part.end(), absl::ascii_isxdigit);
}

// The older scheme is a nested name of C++'s, with escapes, whose last part is a hash.
std::optional<std::string> DemangleLegacy(absl::string_view text) {
  std::string name;
  while (const std::optional<size_t> size = TakeDecimal(text)) {
    if (*size > text.size()) break;
    absl::string_view part = text.substr(0, *size);
    text.remove_prefix(*size);
    if (text == "E" && IsHash(part) && !name.empty()) {
      return absl::StrReplaceAll(
          name, {{"..", "::"},   {"$LT$", "<"},   {"$GT$", ">"},  {"$RF$", "&"},  {"$BP$", "*"},
                 {"$LP$", "("},  {"$RP$", ")"},   {"$C$", ","},   {"$SP$", "@"},  {"$u20$", " "},
                 {"$u21$", "!"}, {"$u22$", "\""}, {"$u27$", "'"}, {"$u2b$", "+"}, {"$u3b$", ";"},
                 {"$u3d$", "="}, {"$u5b$", "["},  {"$u5d$", "]"}, {"$u7b$", "{"}, {"$u7d$", "}"}});
    }
    if (absl::StartsWith(part, "_$")) part.remove_prefix(1);
    absl::StrAppend(&name, name.empty() ? "" : "::", part);
  }
  return std::nullopt;
}

// The scheme called v0, whose grammar is in the rustc book.
// NOLINTBEGIN(misc-no-recursion): Nest bounds the depth
class V0Printer {
 public:
  explicit V0Printer(absl::string_view symbol) : whole_(symbol), rest_(symbol) {}

  std::optional<std::string> Print() && {
    Path(/*in_type=*/false);
    return ok_ && !out_.empty() ? std::optional(std::move(out_)) : std::nullopt;
  }

 private:
  static constexpr int kMaxDepth = 100;
  static constexpr int kMaxSteps = 50'000;

  // Runs `part` one level deeper, with the next letter.
  void Nest(auto part) {
    if (++depth_ > kMaxDepth || ++steps_ > kMaxSteps || rest_.empty()) ok_ = false;
    if (ok_) part(Next());
    --depth_;
  }

  char Next() {
    if (rest_.empty()) {
      ok_ = false;
      return '\0';
    }
    const char next = rest_.front();
    rest_.remove_prefix(1);
    return next;
  }
  bool Eat(char letter) { return ok_ && absl::ConsumePrefix(&rest_, {&letter, 1}); }
  void Put(const auto&... pieces) {
    absl::StrAppend(&out_, pieces...);
    if (out_.size() > kMaxNameSize) ok_ = false;
  }

  uint64_t Base62() {
    constexpr absl::string_view kDigits =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (Eat('_')) return 0;
    uint64_t number = 0;
    while (ok_ && !Eat('_')) {
      const size_t digit = kDigits.find(Next());
      if (digit == kDigits.npos) ok_ = false;
      number = number * 62 + digit;
    }
    return number + 1;
  }
  uint64_t NumberAfter(char letter) { return Eat(letter) ? Base62() + 1 : 0; }

  std::string Identifier() {
    const bool is_punycode = Eat('u');
    const size_t size = TakeDecimal(rest_).value_or(SIZE_MAX);
    Eat('_');
    if (size > rest_.size()) ok_ = false;
    if (!ok_) return "";
    const absl::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return is_punycode ? absl::StrCat("punycode{", text, "}") : std::string(text);
  }

  void BackReference(auto part) {
    const size_t here = whole_.size() - rest_.size() - 1;
    const uint64_t offset = Base62();
    if (offset >= here) ok_ = false;
    if (!ok_) return;
    const absl::string_view after = std::exchange(rest_, whole_.substr(offset));
    part();
    rest_ = after;
  }

  // Up to the letter E. Returns how many items put something.
  int List(absl::string_view separator, auto item) {
    int count = 0;
    while (ok_ && !Eat('E')) {
      if (Eat('L')) {
        Base62();
        continue;
      }
      if (count++ > 0) Put(separator);
      item();
    }
    return count;
  }

  void Path(bool in_type) {
    Nest([&](char letter) { PathFrom(letter, in_type); });
  }

  void PathFrom(char letter, bool in_type) {
    switch (letter) {
      case 'C':
        NumberAfter('s');
        return Put(Identifier());
      case 'N':
        return NestedPath(in_type);
      case 'M':
      case 'X':
      case 'Y':
        return Implementation(letter);
      case 'I':
        return GenericPath(in_type);
      case 'B':
        return BackReference([&] { Path(in_type); });
      default:
        ok_ = false;
    }
  }

  void NestedPath(bool in_type) {
    const char space = Next();
    Path(in_type);
    const uint64_t number = NumberAfter('s');
    const std::string name = Identifier();
    if (absl::ascii_islower(space)) return Put(name.empty() ? "" : "::", name);
    const absl::string_view kind = space == 'C'   ? "closure"
                                   : space == 'S' ? "shim"
                                                  : absl::string_view(&space, 1);
    Put("::{", kind, name.empty() ? "" : ":", name, "#", number, "}");
  }

  void Implementation(char letter) {
    if (letter != 'Y') {
      // Where the block stands in the source, which is not shown.
      const size_t size = out_.size();
      NumberAfter('s');
      Path(false);
      out_.resize(size);
    }
    Put("<");
    Type();
    if (letter != 'M') {
      Put(" as ");
      Path(true);
    }
    Put(">");
  }

  void GenericPath(bool in_type) {
    Path(in_type);
    const size_t size = out_.size();
    Put(in_type ? "<" : "::<");
    if (List(", ", [&] { Eat('K') ? Constant() : Type(); }) > 0) return Put(">");
    out_.resize(size);
  }

  void Type() {
    Nest([&](char letter) { TypeFrom(letter); });
  }

  void TypeFrom(char letter) {
    constexpr std::array<absl::string_view, 26> kBasic = {
        "i8",    "bool", "char", "f64", "str",  "f32",  "",    "u8", "isize",
        "usize", "",     "i32",  "u32", "i128", "u128", "_",   "",   "",
        "i16",   "u16",  "()",   "...", "",     "i64",  "u64", "!"};
    if (absl::ascii_islower(letter) && !kBasic[letter - 'a'].empty())
      return Put(kBasic[letter - 'a']);
    switch (letter) {
      case 'R':
      case 'Q':
        NumberAfter('L');
        Put(letter == 'R' ? "&" : "&mut ");
        return Type();
      case 'P':
      case 'O':
        Put(letter == 'P' ? "*const " : "*mut ");
        return Type();
      case 'A':
      case 'S':
        Put("[");
        Type();
        if (letter == 'A') {
          Put("; ");
          Constant();
        }
        return Put("]");
      case 'T':
        Put("(");
        return Put(List(", ", [&] { Type(); }) == 1 ? ",)" : ")");
      case 'F':
        return FunctionType();
      case 'D':
        NumberAfter('G');
        Put("dyn ");
        List(" + ", [&] { Bound(); });
        NumberAfter('L');
        return;
      case 'B':
        return BackReference([&] { Type(); });
      default:
        return PathFrom(letter, true);
    }
  }

  void FunctionType() {
    NumberAfter('G');
    if (Eat('U')) Put("unsafe ");
    if (Eat('K'))
      Put("extern \"", Eat('C') ? "C" : absl::StrReplaceAll(Identifier(), {{"_", "-"}}), "\" ");
    Put("fn(");
    List(", ", [&] { Type(); });
    Put(")");
    if (Eat('u')) return;
    Put(" -> ");
    Type();
  }

  // A trait, whose associated types join its arguments.
  void Bound() {
    Path(true);
    while (Eat('p')) {
      const bool has_arguments = absl::EndsWith(out_, ">");
      if (has_arguments) out_.pop_back();
      Put(has_arguments ? ", " : "<", Identifier(), " = ");
      Type();
      Put(">");
    }
  }

  void Constant() {
    Nest([&](char type) {
      if (type == 'p') return Put("_");
      if (type == 'B') return BackReference([&] { Constant(); });
      if (!absl::StrContains("abchijlmnostxy", type)) ok_ = false;
      if (Eat('n')) Put("-");
      std::string digits;
      while (ok_ && !Eat('_')) digits += Next();
      uint64_t value = 0;
      if (!absl::SimpleHexAtoi(digits, &value)) return Put("0x", digits);
      if (type == 'b') return Put(value != 0 ? "true" : "false");
      Put(value);
    });
  }

  const absl::string_view whole_;
  absl::string_view rest_;
  std::string out_;
  int depth_ = 0;
  int steps_ = 0;
  bool ok_ = true;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<std::string> DemangleRust(absl::string_view symbol) {
  if (absl::ConsumePrefix(&symbol, "_ZN")) return DemangleLegacy(symbol);
  if (absl::ConsumePrefix(&symbol, "_R")) return V0Printer(symbol).Print();
  return std::nullopt;
}

}  // namespace prof
