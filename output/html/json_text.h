// Writes the little JSON that a page needs, without a library that the agent would have to carry.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/string_view.h>

#include <concepts>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace prof {

// One value, as its text. It converts implicitly, so that values nest like JSON itself.
class JsonText {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  JsonText() = default;              // null
  JsonText(absl::string_view text);  // Made printable.
  JsonText(const std::string& text) : JsonText(absl::string_view(text)) {}
  JsonText(const char* text) : JsonText(absl::string_view(text)) {}
  JsonText(bool value) : text_(value ? "true" : "false") {}
  JsonText(double value);  // To six digits; null unless it is finite.
  template <std::integral Integer>
  JsonText(Integer value) : text_(absl::StrCat(value)) {}
  JsonText(const std::vector<JsonText>& items);
  JsonText(const std::vector<std::string>& items);
  JsonText(const std::map<std::string, std::string>& members);
  // NOLINTEND(google-explicit-constructor)

  static JsonText Object(std::initializer_list<std::pair<const char*, JsonText>> members);

  const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

}  // namespace prof
