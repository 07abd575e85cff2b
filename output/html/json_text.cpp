#include "output/html/json_text.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <cmath>

#include "base/text.h"

namespace prof {
namespace {

template <typename Members>
std::string ObjectText(const Members& members) {
  const auto append = [](std::string* out, const auto& member) {
    absl::StrAppend(out, JsonText(member.first).text(), ":", JsonText(member.second).text());
  };
  return absl::StrCat("{", absl::StrJoin(members, ",", append), "}");
}

template <typename Items>
std::string ArrayText(const Items& items) {
  const auto append = [](std::string* out, const JsonText& item) { *out += item.text(); };
  return absl::StrCat("[", absl::StrJoin(items, ",", append), "]");
}

}  // namespace

JsonText::JsonText(absl::string_view text)
    : text_(absl::StrCat(
          "\"", absl::StrReplaceAll(ToPrintable(text), {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"")) {}

JsonText::JsonText(double value) : text_(std::isfinite(value) ? absl::StrCat(value) : "null") {}

JsonText::JsonText(const std::vector<JsonText>& items) : text_(ArrayText(items)) {}
JsonText::JsonText(const std::vector<std::string>& items) : text_(ArrayText(items)) {}
JsonText::JsonText(const std::map<std::string, std::string>& members)
    : text_(ObjectText(members)) {}

JsonText JsonText::Object(std::initializer_list<std::pair<const char*, JsonText>> members) {
  JsonText object;
  object.text_ = ObjectText(members);
  return object;
}

}  // namespace prof
