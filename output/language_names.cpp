#include "output/language_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace prof {
namespace {

struct CodedCharacter {
  absl::string_view code;
  char character;
};
constexpr CodedCharacter kScalaOperators[] = {
    {"$tilde", '~'}, {"$eq", '='},    {"$less", '<'},    {"$greater", '>'}, {"$bang", '!'},
    {"$hash", '#'},  {"$up", '^'},    {"$percent", '%'}, {"$amp", '&'},     {"$bar", '|'},
    {"$times", '*'}, {"$div", '/'},   {"$plus", '+'},    {"$minus", '-'},   {"$colon", ':'},
    {"$at", '@'},    {"$qmark", '?'}, {"$bslash", '\\'}};
constexpr CodedCharacter kBallerinaEscapes[] = {
    {"0036", '$'}, {"0046", '.'}, {"0047", '/'}, {"0058", ':'},  {"0059", ';'},
    {"0060", '<'}, {"0062", '>'}, {"0091", '['}, {"0092", '\\'}, {"0093", ']'}};
constexpr CodedCharacter kScalaPrimitives[] = {
    {"Boolean", 'Z'}, {"Byte", 'B'},  {"Char", 'C'},   {"Short", 'S'}, {"Int", 'I'},
    {"Long", 'J'},    {"Float", 'F'}, {"Double", 'D'}, {"Unit", 'V'},  {"AnyRef", 'L'}};

// What a generated method's name ends in, and what it is to the method that it was made for.
struct GeneratedEnding {
  absl::string_view ending;
  absl::string_view role;
};
constexpr GeneratedEnding kPlainEndings[] = {{"$default", "defaults"},
                                             {"$suspendImpl", "suspend"},
                                             {"-impl", "value-class"},
                                             {"$extension", "value-class"},
                                             // A comparison has taken the numbers off these.
                                             {"$$anonfun$adapted", "lambda-adapter"},
                                             {"$$anonfun", "lambda"},
                                             {"$lambda", "lambda"}};
constexpr GeneratedEnding kNumberedEndings[] = {{"$lambda$", "lambda"},
                                                {"$lambda-", "lambda"},
                                                {"$$anonfun$adapted$", "lambda-adapter"},
                                                {"$$anonfun$", "lambda"},
                                                {"$default$", "default"}};
// A comparison cuts the names of Java's generated classes after one of these.
constexpr absl::string_view kNotObjects[] = {"$$", "$ByteBuddy$", "$HibernateProxy$",
                                             "$MockitoMock$"};

std::string RoleTag(absl::string_view role, absl::string_view number = "") {
  return absl::StrCat("{", role, number.empty() ? "" : "#", number, "}");
}

// Only if something is left.
bool TakeEnding(absl::string_view& name, absl::string_view ending) {
  return name.size() > ending.size() && absl::ConsumeSuffix(&name, ending);
}

// Takes `mark` and the digits after it off the end, and returns the digits, or else nothing.
absl::string_view TakeNumberAfter(absl::string_view& name, absl::string_view mark) {
  absl::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const absl::string_view number = name.substr(stem.size());
  if (number.empty() || !TakeEnding(stem, mark)) return "";
  name = stem;
  return number;
}

// "$mcID$sp" gives "{Int,Double}".
std::string TakeSpecialization(absl::string_view& name) {
  absl::string_view stem = name;
  if (!TakeEnding(stem, "$sp")) return "";
  std::string types;
  for (; !stem.empty(); stem.remove_suffix(1)) {
    const auto* type = std::ranges::find(kScalaPrimitives, stem.back(), &CodedCharacter::character);
    if (type == std::end(kScalaPrimitives)) break;
    types = absl::StrCat(type->code, types.empty() ? "" : ",", types);
  }
  if (types.empty() || !TakeEnding(stem, "$mc")) return "";
  name = stem;
  return RoleTag(types);
}

// Five bytes in URL-safe base64 leave the last character's two low bits 0. A quoted name such as
// `get-results` may fit that too, but a hash almost never reads as a word.
bool TakeValueClassHash(absl::string_view& name) {
  constexpr size_t kLength = 7;
  if (name.size() < kLength + 2 || name[name.size() - kLength - 1] != '-') return false;
  const absl::string_view hash = name.substr(name.size() - kLength);
  const auto is_digit = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  const auto is_of_words = [](char c) { return absl::ascii_islower(c) || c == '-'; };
  if (!std::ranges::all_of(hash, is_digit) || !absl::StrContains("AEIMQUYcgkosw048", hash.back()) ||
      (absl::ascii_isalpha(hash.front()) && std::ranges::all_of(hash.substr(1), is_of_words))) {
    return false;
  }
  name.remove_suffix(kLength + 1);
  return true;
}

// Takes one generated part off the end, and returns its tag.
std::string TakeGeneratedEnding(absl::string_view& name) {
  for (const auto& [ending, role] : kNumberedEndings) {
    const absl::string_view number = TakeNumberAfter(name, ending);
    if (!number.empty()) return RoleTag(role, number);
  }
  for (const auto& [ending, role] : kPlainEndings) {
    if (TakeEnding(name, ending)) return RoleTag(role);
  }
  return TakeSpecialization(name);
}

// Takes "$uXXXX" off the end, and returns it as UTF-8. Half a surrogate pair stays.
std::string TakeUnicodeEscape(absl::string_view& name) {
  constexpr size_t kLength = 6;
  absl::string_view hex = name.substr(name.size() - std::min(name.size(), kLength));
  const auto is_digit = [](char c) { return absl::ascii_isxdigit(c) && !absl::ascii_islower(c); };
  uint32_t code = 0;
  if (hex.size() < kLength || !absl::ConsumePrefix(&hex, "$u") ||
      !std::ranges::all_of(hex, is_digit) || !absl::SimpleHexAtoi(hex, &code) ||
      (code >= 0xd800 && code < 0xe000)) {
    return "";
  }
  name.remove_suffix(kLength);
  const auto byte = [&](uint32_t mark, uint32_t shift) {
    return static_cast<char>(mark | (code >> shift & 0x3f));
  };
  if (code < 0x80) return {static_cast<char>(code)};
  if (code < 0x800) return {byte(0xc0, 6), byte(0x80, 0)};
  return {byte(0xe0, 12), byte(0x80, 6), byte(0x80, 0)};
}

std::string WithoutUnicodeEscapes(absl::string_view name) {
  std::string reversed;
  while (!name.empty()) {
    const std::string decoded = TakeUnicodeEscape(name);
    reversed.append(decoded.rbegin(), decoded.rend());
    if (!decoded.empty()) continue;
    reversed += name.back();
    name.remove_suffix(1);
  }
  return {reversed.rbegin(), reversed.rend()};
}

// In Scala, operators make up a whole name or end it after an underscore. Elsewhere "$plus" is
// more likely a word: "Money$plus" is a class of Java's or Kotlin's.
std::string WithScalaOperators(absl::string_view name, absl::string_view may_follow) {
  absl::string_view stem = name;
  std::string operators;
  for (bool has_more = true; has_more;) {
    has_more = false;
    for (const auto& [code, character] : kScalaOperators) {
      if (!absl::ConsumeSuffix(&stem, code)) continue;
      operators += character;
      has_more = true;
    }
  }
  if (!stem.empty() && !absl::StrContains(may_follow, stem.back())) return std::string(name);
  std::ranges::reverse(operators);
  return absl::StrCat(stem, operators);
}

// javac's own numbers, as in "Cart$1" and "access$000", never look like these.
std::string WithoutBallerinaEscapes(absl::string_view name) {
  std::string text;
  for (size_t at = 0; at < name.size(); ++at) {
    const auto* escape =
        name[at] == '&' || name[at] == '$'
            ? std::ranges::find(kBallerinaEscapes, name.substr(at + 1, 4), &CodedCharacter::code)
            : std::end(kBallerinaEscapes);
    const bool is_escape = escape != std::end(kBallerinaEscapes);
    text += is_escape ? escape->character : name[at];
    if (is_escape) at += escape->code.size();
  }
  return text;
}

// The class "Cart$load$1$2" is the second coroutine in the first of the function Cart.load.
std::optional<std::string> TakeCoroutine(absl::string_view& owner) {
  absl::string_view stem = owner;
  std::string numbers;
  for (absl::string_view number; !(number = TakeNumberAfter(stem, "$")).empty();) {
    numbers = absl::StrCat("#", number, numbers);
  }
  const size_t last = stem.find_last_of("$/.");
  if (numbers.empty() || last == stem.npos || stem[last] != '$' || absl::StrContains(stem, "$$") ||
      last + 1 == stem.size() || !absl::ascii_islower(stem[last + 1])) {
    return std::nullopt;
  }
  owner = stem.substr(0, last);
  return absl::StrCat(stem.substr(last + 1), "{coroutine", numbers, "}");
}

// Takes what a prefix marks off both ends, and returns its tags.
std::string TakeGeneratedStart(absl::string_view& name) {
  absl::string_view rest = name;
  std::string tags;
  if (absl::ConsumePrefix(&rest, "$anonfun$") && !rest.empty()) {
    const bool is_adapter = TakeEnding(rest, "$adapted");
    tags = RoleTag(is_adapter ? "lambda-adapter" : "lambda", TakeNumberAfter(rest, "$"));
  } else if (absl::ConsumePrefix(&rest, "access$") && !rest.empty() &&
             !absl::ascii_isdigit(rest.front())) {
    tags = RoleTag(TakeEnding(rest, "$p") ? "field-accessor" : "accessor");
  }
  if (!tags.empty()) name = rest;
  return tags;
}

}  // namespace

std::string ReadableClassName(absl::string_view name) {
  const size_t simple = name.find_last_of("/.") + 1;
  const absl::string_view package = name.substr(0, simple);
  name.remove_prefix(simple);
  std::string tag;
  if (!absl::ConsumePrefix(&name, "$value$")) {
    const bool may_be_object = std::ranges::none_of(
        kNotObjects, [&](absl::string_view ending) { return absl::EndsWith(name, ending); });
    tag = may_be_object && TakeEnding(name, "$") ? RoleTag("object") : TakeSpecialization(name);
  }
  return WithoutBallerinaEscapes(
      absl::StrCat(package, WithoutUnicodeEscapes(WithScalaOperators(name, "_$")), tag));
}

std::string ReadableMethodName(absl::string_view& owner, absl::string_view name, bool keeps_hash) {
  if (absl::StartsWith(name, "lambda$")) return std::string(name);  // javac's.
  // A text format leaves the descriptor in the name.
  const absl::string_view descriptor = name.substr(std::min(name.find('('), name.size()));
  name.remove_suffix(descriptor.size());
  if (name == "invokeSuspend") {
    return absl::StrCat(TakeCoroutine(owner).value_or(std::string(name)), descriptor);
  }
  if (const std::string plain = WithoutBallerinaEscapes(name); plain != name) {
    return absl::StrCat(absl::StripPrefix(plain, "$gen$"), descriptor);
  }
  std::string tags = TakeGeneratedStart(name);
  for (std::string tag; !(tag = TakeGeneratedEnding(name)).empty();) tags.insert(0, tag);
  if (!keeps_hash && descriptor.empty()) TakeValueClassHash(name);
  return absl::StrCat(WithoutUnicodeEscapes(WithScalaOperators(name, "_")), tags, descriptor);
}

}  // namespace prof
