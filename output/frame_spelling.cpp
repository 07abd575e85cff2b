#include "output/frame_spelling.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "output/language_names.h"

namespace prof {
namespace {

// Where the part starts that the JVM adds to a hidden class's name, or else the name's end. By JDK
// and by source that part is "/123456", "/0x7f...", "+0x7f..." or ".0x7f...".
size_t HiddenSuffixAt(absl::string_view name) {
  const size_t at = name.find_last_of("/+.");
  const bool found = at != name.npos && at + 1 < name.size() && absl::ascii_isdigit(name[at + 1]);
  return found ? at : name.size();
}

// Before JDK 21, lambdas are numbered in the order of their creation, which varies between runs.
absl::string_view WithoutLambdaNumber(absl::string_view name) {
  const absl::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return absl::EndsWith(stem, "$$Lambda$") ? stem.substr(0, stem.size() - 1) : name;
}

std::string SpellType(absl::string_view type, const TextStyle& style, bool dotted) {
  absl::string_view hidden_suffix = type.substr(HiddenSuffixAt(type));
  type.remove_suffix(hidden_suffix.size());
  if (style.normalize) {
    type = WithoutLambdaNumber(type);
    hidden_suffix = "";
  }
  if (style.simple) type.remove_prefix(type.rfind('/') + 1);

  std::string text(type);
  if (dotted) std::replace(text.begin(), text.end(), '/', '.');
  // Last, since what it decodes may be a slash.
  if (style.language_names) text = ReadableClassName(text);
  return absl::StrCat(text, hidden_suffix);
}

std::string SpellMethod(const Function& function, const TextStyle& style) {
  absl::string_view owner = function.owner;
  const std::string name = style.language_names
                               ? ReadableMethodName(owner, function.name, style.signatures)
                               : function.name;
  return absl::StrCat(SpellType(owner, style, style.dotted), owner.empty() ? "" : ".", name);
}

// The type of an array's elements, from what follows the brackets in its name.
absl::string_view ElementType(absl::string_view descriptor) {
  constexpr std::pair<absl::string_view, absl::string_view> kPrimitives[] = {
      {"Z", "boolean"}, {"B", "byte"}, {"C", "char"},  {"S", "short"},
      {"I", "int"},     {"J", "long"}, {"F", "float"}, {"D", "double"}};
  for (const auto& [letter, name] : kPrimitives) {
    if (descriptor == letter) return name;
  }
  return absl::StripSuffix(absl::StripPrefix(descriptor, "L"), ";");
}

// As in Java source: "java.lang.String", "int[][]".
std::string SpellClass(absl::string_view name, const TextStyle& style) {
  std::string brackets;
  while (absl::ConsumePrefix(&name, "[")) brackets += "[]";
  return SpellType(brackets.empty() ? name : ElementType(name), style, /*dotted=*/true) + brackets;
}

bool NeedsLibrary(const Function& function) {
  // A function without a symbol is already named after its library.
  return function.kind == FunctionKind::kNative && !function.owner.empty() &&
         !absl::StartsWith(function.name, absl::StrCat(function.owner, "+0x"));
}

}  // namespace

std::string SpellFunction(const Function& function, const TextStyle& style) {
  std::string text;
  if (function.kind == FunctionKind::kJava) {
    text = SpellMethod(function, style);
  } else if (function.kind == FunctionKind::kClass) {
    text = SpellClass(function.owner, style);
  } else if (style.libraries && NeedsLibrary(function)) {
    text = absl::StrCat(function.owner, "`", function.name);
  } else {
    text = function.name;
  }
  if (style.signatures) text += function.signature;
  return text.empty() ? "[unnamed]" : ToPrintable(text);
}

absl::string_view FrameSuffix(FrameType type, const TextStyle& style) {
  if (type == FrameType::kKernel) return "_[k]";
  if (!style.annotate) return "";
  switch (type) {
    case FrameType::kInterpreted:
      return "_[0]";
    case FrameType::kC1:
      return "_[1]";
    case FrameType::kCompiled:
      return "_[j]";
    case FrameType::kInlined:
      return "_[i]";
    default:
      return "";
  }
}

std::string SpellThread(const Thread& thread) {
  const std::string& name = thread.java_name.empty() ? thread.os_name : thread.java_name;
  if (thread.tid == 0 && name == kOverflowFrame) return name;
  return absl::StrCat("[", ToPrintable(name), name.empty() ? "" : " ", "tid=", thread.tid, "]");
}

}  // namespace prof
