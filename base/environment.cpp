#include "base/environment.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <utility>

#include "base/url.h"

namespace prof {

Environment CopyEnvironment() {
  Environment environment;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    environment.insert(absl::StrSplit(*entry, absl::MaxSplits('=', 1)));
  }
  return environment;
}

std::string FirstSet(const Environment& environment, std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    const auto found = environment.find(name);
    if (found != environment.end() && !found->second.empty()) return found->second;
  }
  return "";
}

std::map<std::string, std::string> OtelPairs(absl::string_view list) {
  std::map<std::string, std::string> pairs;
  for (const absl::string_view item : absl::StrSplit(list, ',')) {
    const std::pair<absl::string_view, absl::string_view> pair =
        absl::StrSplit(item, absl::MaxSplits('=', 1));
    const absl::string_view key = absl::StripAsciiWhitespace(pair.first);
    const absl::string_view value = absl::StripAsciiWhitespace(pair.second);
    if (!key.empty() && !value.empty()) pairs.emplace(key, PercentDecoded(value));
  }
  return pairs;
}

}  // namespace prof
