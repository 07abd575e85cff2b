#include "base/method_pattern.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "base/text.h"

namespace prof {
namespace {

bool IsJavaName(absl::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name.front()) &&
         std::ranges::none_of(name, [](char c) {
           return absl::ascii_iscntrl(c) || absl::StrContains(" ;:[]/<>(),=", c);
         });
}

bool IsMethodName(absl::string_view name) {
  return IsJavaName(name) || MatchesStars(name, "<init>") || MatchesStars(name, "<clinit>");
}

bool ConsumeJavaType(absl::string_view& text) {
  while (absl::ConsumePrefix(&text, "[")) {
  }
  if (text.empty() || !absl::StrContains("BCDFIJSZL", text.front())) return false;
  const size_t last = text.front() == 'L' ? text.find(';') : 0;
  if (last == text.npos) return false;
  text.remove_prefix(last + 1);
  return true;
}

bool IsDescriptorPattern(absl::string_view text) {
  if (absl::StrContains(text, '*')) return true;
  text.remove_prefix(1);
  while (!absl::ConsumePrefix(&text, ")")) {
    if (!ConsumeJavaType(text)) return false;
  }
  return text.empty() || text == "V" || (ConsumeJavaType(text) && text.empty());
}

}  // namespace

StatusOr<MethodPattern> MethodPattern::Parse(absl::string_view text) {
  const absl::string_view names = text.substr(0, text.find('('));
  const size_t dot = names.rfind('.');
  const Status misspelt = Failure("write it as pkg.Class.method, where * stands for any text");
  if (dot == names.npos) return misspelt;
  MethodPattern pattern{absl::StrReplaceAll(names.substr(0, dot), {{".", "/"}}),
                        std::string(names.substr(dot + 1)),
                        absl::StrReplaceAll(text.substr(names.size()), {{".", "/"}})};
  for (const absl::string_view part : absl::StrSplit(pattern.owner, '/')) {
    if (!IsJavaName(part)) return misspelt;
  }
  if (!IsMethodName(pattern.method)) return misspelt;
  if (!pattern.descriptor.empty() && !IsDescriptorPattern(pattern.descriptor)) {
    return Failure("write the parameters as javap -s does, such as (ILjava/lang/String;)V");
  }
  return pattern;
}

bool MethodPattern::MatchesClass(absl::string_view class_name) const {
  return MatchesStars(owner, class_name);
}

bool MethodPattern::MatchesMethod(absl::string_view name,
                                  absl::string_view method_descriptor) const {
  if (absl::EndsWith(descriptor, ")"))
    method_descriptor = method_descriptor.substr(0, method_descriptor.rfind(')') + 1);
  return MatchesStars(method, name) &&
         (descriptor.empty() || MatchesStars(descriptor, method_descriptor));
}

std::string MethodPattern::text() const { return SpellMethod(owner, method, descriptor); }

std::string SpellMethod(absl::string_view class_name, absl::string_view name,
                        absl::string_view descriptor) {
  return absl::StrCat(absl::StrReplaceAll(class_name, {{"/", "."}}), ".", name, descriptor);
}

bool LooksLikeJavaMethod(absl::string_view event) {
  const absl::string_view names = event.substr(0, event.find('('));
  if (!absl::StrContains(names, '.') || event.find_first_of(":=") != event.npos) return false;
  // java/util/List.size is one, and cpu/mem_load.l1_hit/ is not.
  const size_t slash = names.rfind('/');
  return slash == names.npos || (slash + 1 < names.size() && names[slash + 1] != '.' &&
                                 !absl::ascii_islower(names[slash + 1]));
}

}  // namespace prof
